//! What needs neither root nor a kernel.

mod dialects;
mod properties;
mod settings;
mod traces;
mod wire;
