//! Turns the arguments of `fix` into a request for a plan.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use proxytrace_judge::{
    analysis::plan::ProxyRequest,
    model::Model,
    trace::{self, Loader},
};
use proxytrace_sources::node::Survey;

use super::proxy::{self, NewProxy};
use crate::{
    apply::{self, Plan, ProxyChange, Rights},
    cli::args::Fix,
};

/// `audit` is of what `survey` reads.
pub fn from_args(args: &Fix, survey: &mut Survey, rights: Rights, audit: Model) -> Result<Plan> {
    let Some(url) = &args.proxy else {
        let trace = args.trace.as_deref().map(|path| load_trace(args, path, &audit)).transpose()?;
        return Plan::for_mistakes(survey, rights, audit, trace.as_ref());
    };
    for_proxy(args, survey, rights, audit, NewProxy::new(url, args)?)
}

pub fn for_proxy(args: &Fix, survey: &mut Survey, rights: Rights, audit: Model, proxy: NewProxy) -> Result<Plan> {
    let NewProxy { url, login } = proxy;
    Plan::for_proxy(survey, rights, audit, |audit| {
        let old = proxy::old_proxies(args, audit, &url)?;
        let has_ranges = args.config.is_some() || audit.options.overrides != Default::default();
        Ok(ProxyChange { request: ProxyRequest { url, has_login: login.is_some(), old, has_ranges }, login })
    })
}

fn load_trace(args: &Fix, path: &Path, audit: &Model) -> Result<Model> {
    let loaded = Loader::new(args.cluster.overrides()).load(trace::open(path)?, |_, _| {});
    let recordings = loaded.with_context(|| format!("cannot use {}", path.display()))?;
    ensure!(!recordings.is_empty(), "{} holds no recording", path.display());
    apply::recording_of_this_node(recordings, audit)
}
