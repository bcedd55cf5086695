"""Reading repeated measurements, in wide and long layouts."""

import numpy as np
import pytest

from pipelines.readers.samples.repeated import GrowthFile, read_repeated_measurements
from warehouse.common.errors import InterlociError

# Sample, time index and value. p1 is measured twice at time index 1.
LONG_ROWS = [
    ("p1", 0, 1),
    ("p1", 1, 1.5),
    ("p2", 3, 7),
    ("p1", 1, 2.5),
    ("p1", 2, 4),
    ("p1", 3, 8),
    ("p2", 0, 3),
    ("p2", 2, 5),
]


def format_wide(time_headers):
    return f"plant,{time_headers}\np1,1,2,4,8\np2,3,NA,5,7\n"


def format_long(header, time_labels):
    labels = time_labels.split(",")
    lines = [f"{sample},{labels[index]},{value}\n" for sample, index, value in LONG_ROWS]
    return f"{header}\n" + "".join(lines)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (format_wide("T0,T2,T9,T31"), {}),
        (format_wide("0 days,2 Days,9 days,31 days"), {}),
        (format_wide("h1_0,h1_2,h1_9,h1_31"), {}),
        (format_wide("2020-05-01,2020-05-03,2020-05-10,2020-06-01"), {}),
        (format_wide("a,b,c,d"), {"times": [0, 2, 9, 31]}),
        (format_long("id,Day,height", "0,2,9,31"), {}),
        (format_long("id,when,value", "T0,T2,T9,T31"), {"time": "when"}),
        (format_long("id,Date,size", "2020-05-01,2020-05-03,2020-05-10,2020-06-01"), {}),
        (format_long("id,date,size", "11/05/2020,13/05/2020,20/05/2020,11/06/2020"), {}),
        (format_long("id,date,size", "1 May 2020,3 May 2020,10 May 2020,1 Jun 2020"), {}),
        (format_long("id,date,size", "2020/05/01,2020/05/03,2020/05/10,2020/06/01"), {}),
        (format_long("id,Date,size", "5.1,5.3,5.10,6.1"), {"date_format": "%m.%d"}),
    ],
)
def test_every_layout_gives_the_same_measurements(tmp_path, text, options):
    (tmp_path / "g.csv").write_text(text)
    table = read_repeated_measurements(GrowthFile(file="g.csv", **options), tmp_path)
    assert table.times.tolist() == [0, 2, 9, 31]
    assert table.samples["sample"].tolist() == ["p1", "p2"]
    np.testing.assert_array_equal(table.values, [[1, 2, 4, 8], [3, np.nan, 5, 7]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (format_wide("1 day,2 days,3 days,1 week"), "does not show one time"),
        (format_wide("T1,T2,T3,weight"), "does not show one time"),
        (format_long("id,Date,size", "5.1,5.3,5.10,6.1"), "say how its dates are written"),
        (format_long("id,day,size", "0,2,9,soon"), "line 4: column `day` should hold a time"),
        (format_long("id,date,y", "01/05/2020,03/05/2020,10/05/2020,01/06/2020"), "say how"),
        ("id,day,a,b\np,1,1,1\np,2,2,2\n", "name the column of measurements"),
    ],
)
def test_ambiguous_times_are_rejected(tmp_path, text, message):
    (tmp_path / "g.csv").write_text(text)
    with pytest.raises(InterlociError, match=message):
        read_repeated_measurements(GrowthFile(file="g.csv"), tmp_path)
