//! What needs neither root nor a kernel.

mod advice;
mod architecture;
mod canaries;
mod dialects;
mod month;
mod properties;
mod scenarios;
mod settings;
mod traces;
mod wire;
