//! Whether the device has shown exactly what was typed, and where that echo ends.

pub mod check;
pub mod entered;
pub mod erasure;
pub mod rows;
pub mod scrolling;
pub mod typing;
