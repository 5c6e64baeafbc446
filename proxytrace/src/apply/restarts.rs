//! What systemd must do so that changed files take effect.

use proxytrace_core::{catalog, text::distinct};
use proxytrace_judge::repair::text;

pub struct Restarts {
    /// In the order in which they restart.
    pub units: Vec<String>,
    /// systemd must read a changed file again, even if no unit needs a restart.
    pub needs_reload: bool,
}

impl Restarts {
    pub(super) fn new<'a>(
        units: impl IntoIterator<Item = &'a str>,
        changed_paths: impl IntoIterator<Item = &'a String>,
    ) -> Self {
        let mut units = distinct(units.into_iter().map(str::to_owned));
        units.sort_by_key(|unit| catalog::restart_rank(unit));
        let needs_reload = !units.is_empty() || changed_paths.into_iter().any(|path| path.contains("/systemd/"));
        Self { units, needs_reload }
    }

    /// The commands with which the user can do the same.
    pub fn commands(&self) -> Vec<String> {
        if self.needs_reload { text::restart_commands(&self.units) } else { Vec::new() }
    }
}
