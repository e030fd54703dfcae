"""Entity association: work out the objects first, then when each predicate holds between them.

MHA follows every triplet alone, so the twenty relations of one pair each solve the same tracking problem. Here all
of them share one solution, which is the tracker's where it gave ids. There is nothing to train.

    linking.py    tracklets to entities (JAX, one segment at a time)
    tracks.py     each entity's class, confidence and boxes
    series.py     a smoothed time series for each pair and predicate
    intervals.py  scored intervals from the series
    result.py     the three steps on the host, joined into relations
"""
