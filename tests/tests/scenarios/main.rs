//! Real clients behind a real Squid, and what proxytrace says about them.

mod advice;
mod audit;
mod busy;
mod check;
mod clients;
mod command;
mod failures;
mod faults;
mod files;
mod healthy;
mod hostile;
mod inventory;
mod managed;
mod outputs;
mod pods;
mod readers;
mod recording;
mod reports;
mod saved;
mod secrets;
mod time;
mod tools;
mod verdicts;
mod wrapper;
