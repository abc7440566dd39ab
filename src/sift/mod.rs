//! Picks from a flood of lines those that are worth reading: by a pattern, or by their kind. Pure.

pub mod filter;
pub mod kinds;
pub mod level;
pub mod mask;
pub mod notable;
pub mod rows;
pub mod summary;
