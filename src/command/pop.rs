//! What the list and sorted-set pops share.
