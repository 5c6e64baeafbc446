//! Real clients behind a real Squid, and what proxytrace says about them.

mod advice;
mod audit;
mod busy;
mod check;
mod command;
mod failures;
mod faults;
mod files;
mod healthy;
mod hostile;
mod outputs;
mod recording;
mod reports;
mod secrets;
mod time;
mod verdicts;
mod wrapper;
