"""Text tables as people save them give the clean table, or a message that names the cause."""

import numpy as np
import pandas as pd
import pytest
from table_forms import NAMES, TEXT_FORMS, make_table, read, write_text

from afm_mpi.data.columns import Expected
from afm_mpi.data.formats import lines
from afm_mpi.runtime.errors import InputError

nan = np.nan


@pytest.mark.parametrize("rows", [5, 600])
@pytest.mark.parametrize("form", TEXT_FORMS)
def test_each_form_gives_the_clean_table(tmp_path, monkeypatch, form, rows):
    monkeypatch.setattr(lines, "CHUNK_BYTES", 2000)
    values, _ = make_table(rows)
    text = TEXT_FORMS[form](values)
    table = read(write_text(tmp_path, text))
    np.testing.assert_array_equal(table.values, values, strict=True)
    assert table.names == (NAMES if "height" in text else None)
    assert table.source.in_memory


@pytest.mark.parametrize(
    ("text", "options", "values"),
    [
        ("4 5 6\n", {}, [[4, 5, 6]]),
        ("1 2 3\n4 5 6\n7 8 9\n", {}, [[1, 2, 3], [4, 5, 6], [7, 8, 9]]),
        ("7", {}, [[7]]),
        ("0\n1\n", {}, [[0], [1]]),
        ("My trees\nmass\n1.5\n2\n", {}, [[1.5], [2]]),
        ("a,b\n\n1,2\n", {}, [[1, 2]]),
        ("1,2,\n3,4,\n", {"expected": Expected(3)}, [[1, 2, nan], [3, 4, nan]]),
        ("a,b\n1,2", {}, [[1, 2]]),
        ("body mass\n1.5\n\n2\n", {}, [[1.5], [2]]),
        ("x\n1,5\n2,25\n", {"decimal": ","}, [[1.5], [2.25]]),
        ("x\n1,5\n2,25\n", {"decimal": "."}, [[1, 5], [2, 25]]),
        ("1,5\n2,25\n", {}, [[1, 5], [2, 25]]),
        ("a,b,c\n1,,3\n4,,6\n", {}, [[1, nan, 3], [4, nan, 6]]),
        ("a,b,c\n1,2,\n4,5,\n", {}, [[1, 2, nan], [4, 5, nan]]),
        ("1,,3\n4,,6\n", {}, [[1, nan, 3], [4, nan, 6]]),
        (",,\n,a,b\n,1,2\n,3,4\n", {}, [[1, 2], [3, 4]]),
        ("a,b\n1,2\nNA,NA\n,\n3,4\n", {}, [[1, 2], [nan, nan], [3, 4]]),
        ("NA,NA\n1,2\n3,4\n", {}, [[nan, nan], [1, 2], [3, 4]]),
        ("a,b,c\n#N/A, n/a ,?\nnull,NaN,1\n.,None,2\n", {}, [[nan] * 3, [nan, nan, 1], [nan, nan, 2]]),
        ("a b c\n1  3\n4 5 6\n 8 9\n", {}, [[1, nan, 3], [4, 5, 6], [nan, 8, 9]]),
        ("a\tb\tc\n1\t\t3\n\t5\t6\n", {}, [[1, nan, 3], [nan, 5, 6]]),
        ("NA,K,CL\n1,2,3\n", {}, [[1, 2, 3]]),
        ("a;b\n1.234,5;2\n−3;4\n", {}, [[1234.5, 2], [-3, 4]]),
        ('a,b\n"1,234",2\n5,6\n', {"decimal": "."}, [[1234, 2], [5, 6]]),
        ('a,b\n"1,200.25","14,000"\n5,6\n', {}, [[1200.25, 14000], [5, 6]]),
        ("name,a\nAnna\0,1\nBob,2\n", {"label": "name"}, [[1], [2]]),
        ("a;b\n1.234;2.345\n5.678;6.789\n", {}, [[1.234, 2.345], [5.678, 6.789]]),
        ("a;b\n1,234;2\n5,678;6\n", {}, [[1.234, 2], [5.678, 6]]),
        ("0,1,2\n3,4,5\n", {"header": False}, [[0, 1, 2], [3, 4, 5]]),
        ("0,1,2\n3,4,5\n", {"header": True}, [[3, 4, 5]]),
        ("0,1,y\n3,4,5\n6,7,8\n", {}, [[3, 4, 5], [6, 7, 8]]),
        ("land,2019,2020\nPeru,1,2\nMali,3,4\n", {"id": "land"}, [[1, 2], [3, 4]]),
        ("Room 101\t1\t2\nRoom 102\t3\t4\n", {"id": "0"}, [[1, 2], [3, 4]]),
        ("12 Elm Row,1\n14 Elm Row,3\n", {"id": "0"}, [[1], [3]]),
        ("when,a\n2020-01-01 12:00,1\n2020-01-02 12:00,3\n", {"ignore": ("when",)}, [[1], [3]]),
        ("12:30 1 2\n12:31 3 4\n", {"ignore": ("0",)}, [[1, 2], [3, 4]]),
        ("a\n1000000000.001\n1e-300\n", {}, [[1000000000.001], [1e-300]]),
    ],
)
def test_small_tables(tmp_path, text, options, values):
    table = read(write_text(tmp_path, text), **options)
    np.testing.assert_array_equal(table.values, np.array(values, float), strict=True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no samples"),
        ("# nothing\n\n", "no samples"),
        ("a,b,c\n", "no samples"),
        ("a,b\n1,2\n3,x\n5,6\n", r"column 'b' holds 'x' in line 3 \(data row 2\)"),
        ("a,b\noak,2\nfir,4\n", "column 'a' holds 'oak' .* --label"),
        ("1,2\n3,x\n5,6\n", r"column 1 \(counted from 0\) holds 'x' in line 2"),
        ("1,x,3\n4,5,6\n7,8,9\n", "line 1 may be a sample or the header.* 'x'"),
        ("1,x\n4,5\n7,8\n", "line 1 may be a sample or the header.* 'x'"),
        ("0,1,2\n3,4,5\n", "--no-header or --header"),
        ("400,410,420\n" + "0.5,0.2,0.3\n" * 6, "--no-header or --header"),
        ("2019,2020,2021\n" + "1500,7000,30\n" * 6, "--no-header or --header"),
        ("a,b\ncm,kg\n1,2\n3,4\n", "holds 'cm' in line 2.* row of units"),
        ("a\nx\n1\n2\n", "holds 'x' in line 2"),
        ("a,b\n1,2\n3,-inf\n", "column 'b' holds '-inf' in line 3 .* infinity"),
        ("a,b\n1,4.1%\n3,2%\n", "'4.1%' .* plain format"),
        ("a,b\n1,2\n3,1e999\n", "infinity"),
        ("a,b\n1,2\n#DIV/0!,4\n5,6\n", "holds '#DIV/0!'"),
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n", "expected 3 cells, found 2, in line 3"),
        ("1,2\n3,4,5\n6,7,8\n", "expected 3 cells, found 2, in line 1"),
        ("a,b\n1,2\n3,4,5\n6,7\n8,9\n", "expected 2 cells, found 3, in line 3"),
        ("1 2 3\n4  5\n6 7 8\n1  2  3\n", "expected 3 cells, found 2, in line 2"),
        ("a,b\n1.5,2,3\n4.5,5,6\n", "2 names, but the rows below have 3"),
        ("x\n1,5\n2,25\n", "one number or two"),
        ("1,5\n2\n3,25\n", "one number or two"),
        ('a,b\n"1,234",2\n5,6\n', "decimals or thousands"),
        ("a;b\n1.234;2\n567;6\n", "decimals or thousands"),
        ("a;b\n1,5;2\n3.5;4\n", "decimal mark"),
        ("a,b\n1,2\n3,4\n".encode("utf-16"), "--encoding"),
        ("Größe,b\n1,2\n".encode("cp1252"), "--encoding"),
        ("% 3\n% 2\n% 9 1\n% Key a\n1 2.5\n2 3.5\n", "declares 3 rows, but holds 2"),
    ],
)
def test_doubtful_tables_are_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=rf"table\.csv: .*{message}"):
        read(write_text(tmp_path, text))


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_other_encodings(tmp_path, encoding):
    table = read(write_text(tmp_path, "Größe;b\r\n1,5;2\r\n".encode(encoding)), encoding=encoding)
    assert (table.names, table.values.tolist()) == (("Größe", "b"), [[1.5, 2]])


def test_a_late_fault_is_named_by_its_line(tmp_path, monkeypatch):
    monkeypatch.setattr(lines, "CHUNK_BYTES", 500)
    text = "Title\r\n\r\na,b\r\n" + "1,2\r\n# remark\r\n" * 700 + "3,oops\r\n" + "1,2\r\n" * 700
    with pytest.raises(InputError, match=r"'oops' in line 1404 \(data row 701\)"):
        read(write_text(tmp_path, text), ranks=3)


@pytest.mark.parametrize("seed", range(6))
def test_awkward_text_cells_survive_any_cut(tmp_path, monkeypatch, seed):
    random = np.random.default_rng(seed)
    monkeypatch.setattr(lines, "CHUNK_BYTES", int(random.integers(300, 900)))
    words = [
        "a,b",
        'say "hi"',
        "two\nlines",
        "x;y",
        "#12",
        "é",
        "=1+1",
        "<script>",
        "a\n# b\n\nc",
        "007",
        "NA",
    ]
    frame = pd.DataFrame(
        {"name": random.choice(words, 400), "x": random.normal(size=400), "kind": random.choice(words, 400)}
    )
    frame.to_csv(tmp_path / "t.csv", index=False, sep=",;\t"[seed % 3])
    table = read(tmp_path / "t.csv", id="name", label="kind")
    assert (table.ids, table.labels) == (list(frame["name"]), list(frame["kind"]))
    np.testing.assert_array_equal(table.values[:, 0], frame["x"])


@pytest.mark.parametrize("rest", ["5,fir\n7,elm\n", '5,"fir\n7,elm\n'])
def test_an_open_quote_does_not_swallow_rows(tmp_path, rest):
    with pytest.raises(InputError, match=r"quote that opens in line 3"):
        read(write_text(tmp_path, 'a,kind\n1,oak\n3,"oak\n' + rest), label="kind")


def test_any_text_is_read_or_refused_plainly(tmp_path):
    random, outcomes = np.random.default_rng(0), set()
    pieces = [
        "1",
        "2.5",
        "1,5",
        "1:2",
        "a",
        "NA",
        " ",
        ",",
        ",",
        ";",
        "\t",
        "\n",
        "\n",
        "\r",
        '"',
        "#",
        "% 2\n",
    ]
    np.save("x.npy", np.ones((2, 2)))
    for trial in range(600):
        path = write_text(tmp_path, "".join(random.choice(pieces, random.integers(1, 12))))
        try:
            read("x.npy", label=str(path)) if trial % 3 == 0 else read(path)
            outcomes.add("read")
        except InputError as error:
            outcomes.add("a library's message" if "cannot read" in str(error) else "refused")
    assert outcomes == {"read", "refused"}


def test_a_wide_table_knows_all_missing_values(tmp_path):
    table = read(write_text(tmp_path, "5," * 1500 + "?\n" + "NA," * 1500 + "7\n"))
    np.testing.assert_array_equal(table.values, [[5] * 1500 + [nan], [nan] * 1500 + [7]])


def test_a_row_of_totals_is_not_a_sample(tmp_path):
    with pytest.raises(InputError, match="'Total', seems to sum up"):
        read(write_text(tmp_path, "name,a\nx,1\ny,2\nTotal,3\n"), id="name")


def test_numbers_that_widen_late_stay_exact(tmp_path, monkeypatch):
    monkeypatch.setattr(lines, "CHUNK_BYTES", 300)
    values = np.repeat([[3, 200], [0.5, nan], [0.1, 1e200], [4, 5]], 300, axis=0)
    np.savetxt(tmp_path / "t.txt", values, fmt="%g")
    np.testing.assert_array_equal(read(tmp_path / "t.txt", ranks=2).values, values, strict=True)


def test_a_value_late_in_a_nameless_empty_column_is_not_dropped(tmp_path):
    with pytest.raises(InputError, match="holds '9' in line 301"):
        read(write_text(tmp_path, "5,2,\n" * 300 + "1,2,9\n"))
