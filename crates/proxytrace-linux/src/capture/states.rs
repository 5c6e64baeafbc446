//! The kernel's map of the sockets that it follows.

use std::time::Duration;

use aya::maps::{HashMap, MapData};
use proxytrace_core::event::Ending;
use rustix::time::{ClockId, clock_gettime};

use super::{
    abi::{CourseState, MAX_SOCKETS, phase},
    record::CourseEnd,
};

pub type SocketState = [u8; size_of::<CourseState>()];
/// By the socket's cookie.
pub type States = HashMap<MapData, u64, SocketState>;

/// Only `common` has a meaning in every phase.
pub fn parse(state: SocketState) -> CourseState {
    zerocopy::transmute!(state)
}

/// The courses that were open when the hooks were detached. They are read one by one, since there may be 50,000.
#[derive(Default)]
pub struct OpenCourses {
    cookies: Vec<u64>,
    time: u64,
}

impl OpenCourses {
    pub fn list(states: &States) -> Self {
        let cookies = states.keys().take(2 * MAX_SOCKETS as usize).flatten().collect();
        let now = Duration::try_from(clock_gettime(ClockId::Monotonic)).unwrap_or_default();
        Self { cookies, time: now.as_nanos() as u64 }
    }

    pub fn next(&mut self, states: &States) -> Option<CourseEnd> {
        while let Some(cookie) = self.cookies.pop() {
            if let Ok(state) = states.get(&cookie, 0).map(parse)
                && state.common.phase == phase::COURSE
            {
                return Some(CourseEnd { time: self.time, ending: Ending::Open, state, queues: None });
            }
        }
        None
    }
}
