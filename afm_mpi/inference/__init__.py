"""What is done with a trained map: exact search, labels, measures, predictions and imputation."""
