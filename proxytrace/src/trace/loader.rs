//! Folds traces into models.

use std::io::Read;

use anyhow::{Result, ensure};

use super::reader::{Reader, Recording};
use crate::{
    event::{Event, Overrides},
    model::Model,
};

const MAX_RECORDINGS: usize = 4096;
/// So many recordings are held whole. Of each further one, little more than its findings is kept.
const WHOLE_RECORDINGS: usize = 16;

/// Reads everything. Each header starts a recording; `visit` sees each event before it is added.
pub fn load(source: impl Read, visit: impl FnMut(&Model, &Event)) -> Result<Vec<Recording>> {
    Loader::new(Overrides::default()).load(source, visit)
}

/// Loads the traces of one report.
pub(crate) struct Loader {
    /// They hold from the first event on, because a row is judged before it is forgotten.
    overrides: Overrides,
    loaded: usize,
}

impl Loader {
    pub fn new(overrides: Overrides) -> Self {
        Self { overrides, loaded: 0 }
    }

    pub fn load(&mut self, source: impl Read, mut visit: impl FnMut(&Model, &Event)) -> Result<Vec<Recording>> {
        let mut reader = Reader::new(source)?;
        let mut recordings = Vec::new();
        let mut model = Model::default();
        while let Some(mut event) = reader.next_event()? {
            if matches!(event, Event::Header(_)) {
                if model.header.version != 0 {
                    ensure!(
                        recordings.len() < MAX_RECORDINGS,
                        "it holds more than {MAX_RECORDINGS} recordings\nhelp: split it"
                    );
                    recordings.push(self.finish(&mut reader, std::mem::take(&mut model)));
                }
                model.options.overrides = self.overrides.clone();
            }
            visit(&model, &event);
            if let Event::Options(options) = &mut event {
                options.overrides.overrule(&self.overrides);
            }
            model.add(event);
        }
        recordings.push(self.finish(&mut reader, model));
        Ok(recordings)
    }

    fn finish(&mut self, reader: &mut Reader, mut model: Model) -> Recording {
        self.loaded += 1;
        if self.loaded > WHOLE_RECORDINGS {
            model.summarize();
        }
        reader.finish(model)
    }
}
