//! Webhooks and APIServices, and the URL at which the API server calls each.
//!
//! It calls a webhook by its Service's name, and an APIService by address. That decides which entry must exempt it.

use foldhash::HashMap;
use proxytrace_core::{
    catalog::{
        deployers::{API_SERVER, DIALS_ENDPOINTS},
        objects::{SERVICE, api_service_in},
    },
    event::{self, Role},
    objects::{DialCertainty, Extension},
    target::{Host, Scheme, Target, Url},
};

use super::{urls, workloads::display_name};
use crate::settings::{manifest::container::fields::command_line, yaml::Node};

#[derive(Default)]
pub struct Extensions {
    webhooks: Vec<Extension>,
    /// Each with its Service's name and port. The Service may come later.
    api_services: Vec<(Extension, String, u16)>,
    /// The address or the external name of each Service, by `NAME.NAMESPACE`.
    services: HashMap<String, Host>,
    pub has_api_server: bool,
    dials_endpoints: bool,
}

fn https(host: Host, port: u16) -> Url {
    Url { scheme: Scheme::Https, target: Target::new(host, port) }
}

/// `NAME.NAMESPACE`, for an object's metadata or a reference to one.
fn service_name(node: &Node) -> Option<String> {
    Some(format!("{}.{}", node.text_at(&["name"])?, node.text_at(&["namespace"])?))
}

fn port_of(reference: &Node) -> u16 {
    reference.text_at(&["port"]).and_then(|port| port.parse().ok()).unwrap_or(Scheme::Https.default_port())
}

impl Extensions {
    /// `name` is such as `apiservice/v1.shop.example`.
    pub fn learn(&mut self, kind: &str, name: &str, object: &Node) {
        if kind == SERVICE {
            let host = object.text_at(&["spec", "externalName"]).or(object.text_at(&["spec", "clusterIP"]));
            let host = host.filter(|host| !["", "None"].contains(host)).map(Host::new);
            self.services.extend(object.at(&["metadata"]).and_then(service_name).zip(host));
        } else if kind.ends_with("WebhookConfiguration") {
            for (_, webhook) in object.all_at("webhooks.*") {
                self.add_webhook(webhook);
            }
        } else if kind == "APIService" {
            self.add_api_service(name, object);
        }
    }

    fn add_webhook(&mut self, webhook: &Node) {
        let url = match webhook.at(&["clientConfig", "service"]) {
            Some(service) => {
                service_name(service).map(|name| https(Host::new(&format!("{name}.svc")), port_of(service)))
            }
            None => {
                let text = webhook.text_at(&["clientConfig", "url"]).unwrap_or_default();
                urls::dials(text, "", DialCertainty::Given).pop().map(|dial| dial.url)
            }
        };
        let name = format!("the webhook {}", display_name(webhook.text_at(&["name"]).unwrap_or_default()));
        self.webhooks.push(Extension { name, url, failure: None });
    }

    /// One without a Service is served by the API server itself.
    fn add_api_service(&mut self, name: &str, object: &Node) {
        let Some(service) = object.at(&["spec", "service"]) else { return };
        let Some(service_name) = service_name(service) else { return };
        let is_failure = |condition: &Node| {
            condition.text_at(&["type"]) == Some("Available") && condition.text_at(&["status"]) == Some("False")
        };
        let failure = object.all_at("status.conditions.*").into_iter().find(|(_, condition)| is_failure(condition));
        // The condition's message may quote a proxy's URL.
        let failure = failure.map(|(_, condition)| display_name(condition.text_at(&["reason"]).unwrap_or("no reason")));
        self.api_services.push((
            Extension { name: name.to_owned(), url: None, failure },
            service_name,
            port_of(service),
        ));
    }

    pub fn learn_container(&mut self, name: &str, container: &Node) {
        if name == API_SERVER {
            self.has_api_server = true;
            let mut values = command_line(container).filter_map(|word| word.strip_prefix(DIALS_ENDPOINTS));
            self.dials_endpoints |= values.any(|value| value != "=false");
        }
    }

    pub fn finish(mut self, cluster: &event::Node) -> Vec<Extension> {
        let pods = cluster.ranges.iter().find(|range| range.role == Role::Pod);
        for (extension, service, port) in self.api_services {
            let host = match self.services.get(&service) {
                Some(Host::Address(_)) | None if self.dials_endpoints => {
                    pods.map(|range| api_service_in(range.network))
                }
                host => host.cloned(),
            };
            self.webhooks.push(Extension { url: host.map(|host| https(host, port)), ..extension });
        }
        self.webhooks
    }
}
