import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from omitype.storage import csv_writer

TEXT = st.text('a07 ,"\n\r=é', min_size=1, max_size=4)
ROW = st.tuples(TEXT, st.integers(1, 12), st.floats(0, 1, width=32) | st.just(np.nan), st.booleans(), TEXT)


@given(rows=st.lists(ROW, max_size=8), has_positional_ids=st.booleans(), dtype=st.sampled_from(["float32", "float64"]))
def test_the_text_equals_that_of_pandas(tmp_path_factory, rows, has_positional_ids, dtype):
    table = pd.DataFrame(rows, columns=["id", "subtype", "confidence", "outlier", "name, quoted"])
    table = table.astype({"confidence": dtype, "name, quoted": "category"}).set_index("id")
    table = table.reset_index(drop=True) if has_positional_ids else table
    path = tmp_path_factory.getbasetemp() / "labels.csv"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(csv_writer, "BATCH_ROW_COUNT", 3)
        csv_writer.write_csv(table, path, "sample", 4)
    assert path.read_bytes().decode() == table.round(4).to_csv(index_label="sample", lineterminator="\n")
