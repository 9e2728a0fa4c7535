"""From rows of a source to the vectors that training draws: shares, the frame, the sketch and the feed."""
