//! Small general algorithms on grids and graphs.
