//! The arguments, messages and layouts of `gputop` and `gputop-wrapper`, for when we are called by their names.

pub mod launcher;
pub mod layout;
pub mod wrapper;
