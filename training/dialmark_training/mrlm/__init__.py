"""MRLM, the meter-reading model of the DialBench paper."""
