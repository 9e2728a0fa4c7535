from afm_mpi.commands import main

main()
