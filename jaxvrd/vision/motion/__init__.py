"""Dense optical flow, and the two methods that rest on it: improved dense trajectories and FGFA."""
