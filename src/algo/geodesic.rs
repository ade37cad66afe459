//! Shortest paths over a cost map.
