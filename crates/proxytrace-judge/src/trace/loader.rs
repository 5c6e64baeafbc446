//! Folds traces into models.

use std::{io::Read, path::PathBuf};

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use proxytrace_core::event::{Event, Header, Overrides, UnixMillis};

use super::{
    input::Input,
    period::Period,
    reader::{Reader, Recording},
    window::Window,
};
use crate::model::Model;

const MAX_RECORDINGS: usize = 4096;
/// So many recordings are held whole. Of each further one, little more than its findings is kept.
const WHOLE_RECORDINGS: usize = 16;

/// Loads the traces of one report.
pub struct Loader {
    /// The overrides hold from the first event on, because a row is judged before it is forgotten.
    overrides: Overrides,
    period: Period,
    /// Gives the current time, at which every period ends at the latest.
    clock: fn() -> Timestamp,
    loaded: usize,
}

impl Default for Loader {
    fn default() -> Self {
        Self::new(Overrides::default())
    }
}

/// A recording that is being read.
struct Loading {
    model: Model,
    window: Option<Window>,
}

impl Loader {
    pub fn new(overrides: Overrides) -> Self {
        Self { overrides, period: Period::default(), clock: || Timestamp::MAX, loaded: 0 }
    }

    pub fn within(self, period: Period, clock: fn() -> Timestamp) -> Self {
        Self { period, clock, ..self }
    }

    /// Loads one group of [`Input::group`].
    pub fn load_group(&mut self, paths: &[PathBuf], visit: impl FnMut(&Model, &Event)) -> Result<Vec<Recording>> {
        let input = Input::find(paths, self.period)?;
        let steps = if self.period.is_endless() { None } else { input.clock_steps()? };
        self.read(input.open()?, steps, visit).with_context(|| format!("cannot use {}", paths[0].display()))
    }

    /// Reads everything. Each header starts a recording; `visit` sees each event before it is added.
    pub fn load(&mut self, source: impl Read, visit: impl FnMut(&Model, &Event)) -> Result<Vec<Recording>> {
        self.read(source, None, visit)
    }

    /// `steps` are those of [`Input::clock_steps`].
    fn read(
        &mut self,
        source: impl Read,
        steps: Option<Vec<i64>>,
        mut visit: impl FnMut(&Model, &Event),
    ) -> Result<Vec<Recording>> {
        let mut reader = Reader::new(source)?;
        let mut recordings = Vec::new();
        let mut loading: Option<Loading> = None;
        while let Some(mut event) = reader.next_event()? {
            ensure!(
                steps.is_some() || self.period.is_endless() || !matches!(event, Event::Clock(_)),
                "its wall clock was stepped, so --since and --until must read it twice\nhelp: save it, and name the file"
            );
            if let Event::Header(header) = &mut event {
                if let Some(previous) = loading.take() {
                    recordings.push(self.finish(&mut reader, previous, &mut visit));
                }
                ensure!(
                    recordings.len() <= MAX_RECORDINGS,
                    "it holds more than {MAX_RECORDINGS} recordings\nhelp: split it"
                );
                let step = steps.iter().flatten().nth(recordings.len()).copied().unwrap_or(0);
                let mut next = self.begin(header, step);
                self.add(&mut next.model, event, &mut visit);
                loading = Some(next);
                continue;
            }
            let Some(Loading { model, window }) = &mut loading else { continue };
            match window {
                Some(window) => {
                    for part in window.cut(event, model) {
                        self.add(model, part, &mut visit);
                    }
                }
                None => self.add(model, event, &mut visit),
            }
        }
        recordings.extend(loading.map(|loading| self.finish(&mut reader, loading, &mut visit)));
        Ok(recordings)
    }

    /// `later_steps` is the sum of the steps of the wall clock in this recording.
    fn begin(&self, header: &mut Header, later_steps: i64) -> Loading {
        let window = if self.period.is_endless() {
            None
        } else {
            Some(Window::new(self.period, header, later_steps, (self.clock)()))
        };
        let mut model = Model::default();
        model.options.overrides = self.overrides.clone();
        model.is_excerpt = window.is_some() || header.segment.is_some();
        Loading { model, window }
    }

    fn add(&self, model: &mut Model, mut event: Event, visit: &mut impl FnMut(&Model, &Event)) {
        visit(model, &event);
        if let Event::Options(options) = &mut event {
            options.overrides.overrule(&self.overrides);
        }
        model.add(event);
    }

    fn finish(&mut self, reader: &mut Reader, loading: Loading, visit: &mut impl FnMut(&Model, &Event)) -> Recording {
        let Loading { mut model, window } = loading;
        for event in window.iter().flat_map(Window::finish) {
            self.add(&mut model, event, visit);
        }
        self.loaded += 1;
        if self.loaded > WHOLE_RECORDINGS {
            model.summarize();
        }
        let mut recording = reader.finish(model);
        if let Some((start, end)) = window.as_ref().and_then(Window::missed) {
            recording.model.is_outside_period = true;
            recording.notices.push(format!("the nearest that was recorded is {}", span(start, end)));
        }
        recording
    }
}

fn span(start: UnixMillis, end: UnixMillis) -> String {
    let [start, end] = [start, end].map(|time| Timestamp::from_millisecond(time).unwrap_or_default().strftime("%F %T"));
    format!("from {start} to {end} UTC")
}
