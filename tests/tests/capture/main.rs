//! What the kernel programs see. `cargo xtask vm` runs these on other kernels too.

mod bytes;
mod courses;
mod dials;
mod harmless;
mod names;
mod processes;
