//! Reads the API server's paths through kubectl, a page at a time and several at once.

use anyhow::{Context, Result, bail};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use crate::kubectl::Kubectl;

const PAGE_SIZE: usize = 500;
/// Most of a call is the start of kubectl, and the wait for the server.
const CALLS_AT_ONCE: usize = 8;

pub struct Api<'a> {
    pub kubectl: &'a Kubectl,
    /// Has the server without its path. `get --raw` drops that in kubectl 1.32, and keeps it in 1.34.
    raw_kubectl: Kubectl,
    /// The path in the server's URL, such as Rancher's `/k8s/clusters/ID`.
    prefix: String,
    /// The namespace of `-n`, or else that of the context.
    pub namespace: String,
}

pub fn url_encode(text: &str) -> String {
    const IN_NAME: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.');
    utf8_percent_encode(text, IN_NAME).to_string()
}

/// The items of a list. Anything else has none.
pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

impl<'a> Api<'a> {
    pub fn new(kubectl: &'a Kubectl) -> Result<Self> {
        let config = kubectl.run(&["config", "view", "--output=json"], "").context("cannot read the kubeconfig")?;
        let config: Value = serde_json::from_str(&config).context("`kubectl config view` printed no JSON")?;
        let entry = |kind: &str, name: &str| {
            let named = items(&config[format!("{kind}s")]).iter().find(|entry| entry["name"] == name);
            named.map_or(&Value::Null, |entry| &entry[kind])
        };
        let context = entry("context", kubectl.chosen_context().unwrap_or(text(&config["current-context"])));
        let cluster = entry("cluster", kubectl.chosen_cluster().unwrap_or(text(&context["cluster"])));
        let server = kubectl.chosen_server().unwrap_or(text(&cluster["server"]));
        let address = server.split_once("://").map_or(server, |(_, address)| address);
        let prefix = address.find('/').map_or("", |start| &address[start..]);
        let raw_kubectl = match prefix {
            "" | "/" => kubectl.clone(),
            _ => kubectl.at_server(&server[..server.len() - prefix.len()], cluster["tls-server-name"].as_str()),
        };
        let namespace = kubectl.chosen_namespace().or(context["namespace"].as_str()).unwrap_or("default");
        Ok(Self {
            kubectl,
            raw_kubectl,
            prefix: prefix.trim_end_matches('/').to_owned(),
            namespace: namespace.to_owned(),
        })
    }

    fn get_text(&self, path: &str) -> Result<String> {
        self.raw_kubectl.run(&["get", "--raw", &format!("{}{path}", self.prefix)], "")
    }

    pub fn get(&self, path: &str) -> Result<Value> {
        parse(self.get_text(path))
    }

    /// Hands `take` the answer for each path, with the path's index, in their order.
    pub fn get_each(&self, paths: &[String], mut take: impl FnMut(usize, Result<Value>)) {
        for (number, some) in paths.chunks(CALLS_AT_ONCE).enumerate() {
            std::thread::scope(|scope| {
                let calls: Vec<_> = some.iter().map(|path| scope.spawn(|| self.get_text(path))).collect();
                for (index, call) in calls.into_iter().enumerate() {
                    let answer = call.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
                    take(number * CALLS_AT_ONCE + index, parse(answer));
                }
            });
        }
    }

    /// Hands `take` each item of each list, with the list's index. Returns how the reading of each list ended.
    pub fn list_each(&self, paths: &[String], mut take: impl FnMut(usize, Value) -> Result<()>) -> Vec<Result<()>> {
        let first_pages: Vec<String> = paths.iter().map(|path| format!("{path}?limit={PAGE_SIZE}")).collect();
        let mut results = Vec::new();
        self.get_each(&first_pages, |index, page| {
            results.push(page.and_then(|page| self.read_pages(&first_pages[index], page, |item| take(index, item))));
        });
        results
    }

    fn read_pages(&self, path: &str, mut page: Value, mut take: impl FnMut(Value) -> Result<()>) -> Result<()> {
        let mut last_token = String::new();
        loop {
            let token = url_encode(text(&page["metadata"]["continue"]));
            match page.get_mut("items").map(Value::take) {
                Some(Value::Array(items)) => items.into_iter().try_for_each(&mut take)?,
                Some(Value::Null) => {}
                _ => bail!("the answer is no list"),
            }
            if token.is_empty() {
                return Ok(());
            }
            if token == last_token {
                bail!("the server gives the same page again");
            }
            page = self.get(&format!("{path}&continue={token}"))?;
            last_token = token;
        }
    }
}

fn parse(answer: Result<String>) -> Result<Value> {
    serde_json::from_str(&answer?).context("the answer is no JSON")
}
