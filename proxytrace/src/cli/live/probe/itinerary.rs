//! Who tries which URL, by which route and with which login.

use percent_encoding::percent_decode_str;
use proxytrace_core::{
    catalog::{self, registries},
    event::{Problem, Process, Stage},
    proxy::{ProxyScheme, ProxyUrl, Variable},
    target::{Scheme, Target, Url},
    text::distinct,
};
use proxytrace_judge::{
    analysis::travellers::{self, Duty, Holder, Traveller, Way},
    model::Model,
};
use proxytrace_linux::node::process::{self, Running};
use proxytrace_sources::node::{
    Survey,
    registries::{Registry, read},
};

use proxytrace_linux::probe::{Login, Proxy, Route, Trip};

/// A file of authorities that a process trusts.
const AUTHORITIES_VARIABLE: &str = "SSL_CERT_FILE";

#[derive(Default)]
pub struct Itinerary {
    pub trips: Vec<Trip>,
    /// The consumers that do not run, as processes.
    pub processes: Vec<Process>,
    pub problems: Vec<Problem>,
    /// What cannot be tried, and why.
    pub omissions: Vec<String>,
}

impl Itinerary {
    /// Without URLs, the runtimes' registries are tried.
    pub fn new(model: &Model, survey: &Survey, urls: &[Url]) -> Self {
        let mut itinerary = Self::default();
        let mut travellers = travellers::all(model);
        let mut last_id = model.processes().map(|process| process.id).max().unwrap_or(0);
        for traveller in travellers.iter_mut().filter(|traveller| traveller.process.pid == 0) {
            last_id += 1;
            traveller.process.id = last_id;
        }
        let has_runtime = travellers.iter().any(|traveller| traveller.duty == Duty::Runtime);
        let pulls = |traveller: &Traveller| traveller.duty == if has_runtime { Duty::Runtime } else { Duty::Shell };
        let is_embedded = catalog::distribution(model.node.installer.as_deref()).generates_registries();
        let mut of_runtime = |traveller: &Traveller| {
            let files = registries::files_of(&traveller.process.name, is_embedded);
            if pulls(traveller) { read(&survey.root, files, &mut itinerary.problems) } else { Vec::new() }
        };
        let registries: Vec<Vec<Registry>> = travellers.iter().map(&mut of_runtime).collect();
        let first = registries.iter().flatten().next().map(|registry| registry.url.clone());
        let api_server = survey.api_server().filter(|_| model.node.stage != Stage::NotStarted);
        for (traveller, registries) in travellers.iter().zip(&registries) {
            let before = itinerary.trips.len();
            let own: Vec<Url> = registries.iter().map(|registry| registry.url.clone()).collect();
            let (wanted, is_for_proxy_only) = match urls {
                [] if pulls(traveller) => (&own[..], false),
                [] => (first.as_slice(), true),
                urls => (urls, traveller.duty == Duty::Packages),
            };
            for url in wanted {
                itinerary.add_outside(survey, traveller, url, registries, is_for_proxy_only);
            }
            if urls.is_empty()
                && let Some(first) = &first
            {
                itinerary.add_other_proxies(survey, traveller, first, before);
            }
            if let Some(url) = api_server.as_ref().filter(|url| traveller.is_in_cluster && !wanted.contains(url)) {
                itinerary.add(survey, traveller, url, traveller.way_to(url));
            }
            if traveller.process.pid == 0 && itinerary.trips.len() > before {
                itinerary.processes.push(traveller.process.clone());
            }
        }
        // The cluster has an authority of its own.
        for trip in itinerary.trips.iter_mut().filter(|trip| Some(&trip.route.url) == api_server.as_ref()) {
            trip.authorities = None;
        }
        itinerary
    }

    pub fn routes(&self) -> Vec<&Route> {
        distinct(self.trips.iter().map(|trip| &trip.route))
    }

    /// Tries its proxy for each scheme, unless one of its trips, which start at `own_trips`, has that proxy.
    fn add_other_proxies(&mut self, survey: &Survey, traveller: &Traveller, registry: &Url, own_trips: usize) {
        for scheme in [Scheme::Https, Scheme::Http] {
            let url = Url { scheme, target: registry.target.host.clone().into() };
            let way = traveller.way_to(&url);
            let Way::Proxy(wanted, ..) = &way else { continue };
            let is_wanted = |proxy: &Proxy| {
                let is_host = wanted.target.as_ref().is_some_and(|target| target.host == proxy.target.host);
                is_host && proxy.target.port == wanted.ports().first().copied()
            };
            if self.trips[own_trips..].iter().filter_map(|trip| trip.route.proxy.as_ref()).any(is_wanted) {
                continue;
            }
            if let Some(trip) = self.add(survey, traveller, &url, way) {
                trip.is_for_proxy_only = true;
            }
        }
    }

    fn add_outside(
        &mut self,
        survey: &Survey,
        traveller: &Traveller,
        url: &Url,
        registries: &[Registry],
        is_for_proxy_only: bool,
    ) {
        let mut url = url.clone();
        // A package manager may have a proxy for one scheme alone.
        if is_for_proxy_only && matches!(traveller.way_to(&url), Way::Direct) {
            url = Url { scheme: Scheme::Http, target: url.target.host.into() };
        }
        let way = traveller.way_to(&url);
        let needs_direct_way = !is_for_proxy_only && matches!(traveller.duty, Duty::Runtime | Duty::Shell);
        if matches!(way, Way::Direct) && !needs_direct_way {
            return;
        }
        let registry = registries
            .iter()
            .find(|registry| registry.url.target.host == url.target.host && registry.url.port() == url.port());
        let Some(trip) = self.add(survey, traveller, &url, way) else { return };
        trip.is_for_proxy_only = is_for_proxy_only;
        if !is_for_proxy_only && registry.is_none_or(|registry| !registry.is_insecure) {
            let pid = if traveller.process.command { std::process::id() } else { traveller.process.pid };
            let of_registry = registry.iter().flat_map(|registry| registry.authorities.clone());
            trip.authorities = Some(of_registry.chain(process::variable(pid, AUTHORITIES_VARIABLE)).collect());
        }
    }

    fn add(&mut self, survey: &Survey, traveller: &Traveller, url: &Url, way: Way) -> Option<&mut Trip> {
        let Process { id, pid, name, .. } = &traveller.process;
        let proxy = match way {
            Way::Direct => Ok(None),
            Way::None => Err("its client cannot use its settings"),
            Way::Proxy(proxy, variable, holder) => {
                proxy_of(survey, &proxy, &variable, holder.map(|holder| *holder)).map(Some)
            }
        };
        let proxy =
            proxy.map_err(|reason| self.omissions.push(format!("{url} was not tried for {name}: {reason}"))).ok()?;
        let route = Route { url: url.clone(), proxy };
        if traveller.is_next_start && self.trips.iter().any(|trip| trip.name == *name && trip.route == route) {
            return None;
        }
        self.trips.push(Trip {
            process: *id,
            pid: *pid,
            name: name.clone(),
            route,
            authorities: None,
            is_for_proxy_only: false,
            is_for_next_start: traveller.is_next_start,
        });
        self.trips.last_mut()
    }
}

fn proxy_of(
    survey: &Survey,
    url: &ProxyUrl,
    variable: &Variable,
    holder: Option<Holder>,
) -> Result<Proxy, &'static str> {
    let host = url.target.clone().ok_or("its proxy's address is not known")?.host;
    let scheme = url.scheme.unwrap_or(ProxyScheme::Http);
    if matches!(scheme, ProxyScheme::Socks("socks4" | "socks4a")) {
        return Err("proxytrace does not speak SOCKS 4");
    }
    let login = || login_in(&whole_value(survey, variable, holder?)?);
    let login = if url.has_credentials { Some(login().ok_or("its password could not be read")?) } else { None };
    Ok(Proxy { scheme, target: Target::new(host, url.ports()[0]), login })
}

fn whole_value(survey: &Survey, variable: &Variable, holder: Holder) -> Option<String> {
    // A password goes only to the proxy that it is written beside.
    let of_process =
        |pid| process::variable(pid, variable.name()).filter(|value| variable.rewritten(value) == *variable);
    match holder {
        Holder::Line(line) => survey.root.lens.whole_value(&line),
        Holder::Process(pid) => of_process(pid),
        Holder::Invoker => {
            let own = Running::read(std::process::id())?;
            let above = own.ancestors().map(|ancestor| ancestor.pid);
            [own.pid].into_iter().chain(above).find_map(of_process)
        }
    }
}

fn login_in(url: &str) -> Option<Login> {
    let login = proxytrace_core::proxy::login::in_url(url)?;
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    Some(Login { user: percent_decode_str(user).collect(), password: percent_decode_str(password).collect() })
}
