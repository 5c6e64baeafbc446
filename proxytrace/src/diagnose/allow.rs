//! `--allow CODE[:TARGET]`.

use std::str::FromStr;

use super::{Code, attempt::Attempt};
use crate::{
    model::Model,
    proxy::list::{Entry, intended},
};

pub struct Allowance {
    code: Code,
    target: Option<Entry>,
}

impl FromStr for Allowance {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (code, target) = text.split_once(':').map_or((text, None), |(code, target)| (code, Some(target)));
        if target.is_some_and(|target| intended(target).len() != 1) {
            return Err("after the colon, give one host, HOST:PORT, .DOMAIN or CIDR".to_owned());
        }
        Ok(Self { code: Code::named(code)?, target: target.map(Entry::new) })
    }
}

impl Allowance {
    pub(super) fn all(model: &Model) -> Vec<Self> {
        model.options.overrides.allow.iter().filter_map(|text| text.parse().ok()).collect()
    }

    pub(super) fn is_for_all(&self, code: Code) -> bool {
        self.code == code && self.target.is_none()
    }

    pub(super) fn silences(&self, code: Code, attempt: &Attempt) -> bool {
        let target = attempt.target.as_ref().or(attempt.proxy.as_ref());
        let names = |entry: &Entry| target.is_some_and(|target| entry.covers_target(target));
        self.code == code && self.target.as_ref().is_none_or(names)
    }
}
