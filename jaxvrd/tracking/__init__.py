"""From per-frame detections to tracks, and from tracks to the tracklets of segments."""
