//! Damaged Secret inputs, whose values must appear in no output.
