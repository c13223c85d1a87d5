//! Renderers that run out of disk space, are superseded or are interrupted.
