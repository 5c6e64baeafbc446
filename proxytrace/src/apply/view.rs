//! The node's settings as they are, or as drafts or one user's rights make them appear.

use proxytrace_core::{
    event::{Assignment, Settings},
    proxy::login,
};
use proxytrace_judge::repair::Write;
use proxytrace_sources::node::{Survey, overlay::Overlay};

/// Every setting of the node, read through one overlay. The overlay has recorded their logins.
pub struct View {
    pub settings: Vec<Settings>,
    overlay: Overlay,
}

impl View {
    pub fn new(survey: &mut Survey, overlay: Overlay) -> Self {
        let mut view = Self { settings: Vec::new(), overlay: Overlay { logins: Some(Default::default()), ..overlay } };
        view.settings = view.look(survey, |survey| survey.read_everything().settings);
        view
    }

    /// Calls `read` while the survey shows the files as this view has them.
    pub fn look<T>(&mut self, survey: &mut Survey, read: impl FnOnce(&Survey) -> T) -> T {
        std::mem::swap(&mut survey.root.overlay, &mut self.overlay);
        let result = read(survey);
        std::mem::swap(&mut survey.root.overlay, &mut self.overlay);
        result
    }

    pub fn lines(&self) -> impl Iterator<Item = &Assignment> {
        self.settings.iter().flat_map(|settings| &settings.assignments)
    }

    pub fn effective_lines(&self) -> impl Iterator<Item = &Assignment> {
        self.settings.iter().flat_map(Settings::effective)
    }

    /// The line's login, with its password.
    pub fn login(&self, line: &Assignment) -> Option<String> {
        login::in_url(&self.overlay.unmasked_value(line)?).map(str::to_owned)
    }
}

/// Whether some consumer of the node takes its settings from the write's file, or would.
pub fn is_settings_file(all: &[Settings], write: &Write) -> bool {
    let is_file = |path: &str, syntax| path == write.path && syntax == write.syntax;
    all.iter().any(|settings| {
        let is_place_to_add = settings.place_to_add.as_ref().is_some_and(|(path, syntax)| is_file(path, *syntax));
        is_place_to_add || settings.assignments.iter().any(|line| is_file(&line.path, line.syntax))
    })
}
