//! Follows the kubelet's own flags to its files. They name the API endpoint, the domain and the static pods.

use std::net::IpAddr;

use proxytrace_core::{
    catalog::{Distribution, Fact, kubernetes},
    event::Stage,
    target::is_link_local,
    text::distinct,
};

use super::cluster::{Cluster, absolute, flag_values};

/// What a kubelet is told. Each list has the best source first.
#[derive(Default)]
pub struct Kubelet {
    kubeconfigs: Vec<String>,
    configs: Vec<String>,
    manifests: Vec<String>,
    dns_services: Vec<String>,
}

impl Kubelet {
    /// `commands` are its command lines, each with its directory. The usual paths come after those that they name.
    pub fn new(cluster: &mut Cluster, distribution: &Distribution, commands: &[(&[String], &str)]) -> Self {
        let mut kubelet = Self::default();
        for (arguments, directory) in commands {
            kubelet.read_flags(cluster, arguments, directory);
        }
        let usual = &distribution.kubelet;
        if let Some(path) = usual.arguments {
            let arguments = cluster.arguments(path);
            kubelet.read_flags(cluster, &arguments, "/");
        }
        let kubeconfigs =
            usual.kubeconfigs.iter().chain(&[kubernetes::KUBELET_KUBECONFIG, kubernetes::BOOTSTRAP_KUBECONFIG]);
        kubelet.kubeconfigs.extend(kubeconfigs.map(|path| path.to_string()));
        kubelet.configs.extend(usual.configs.iter().chain(&[kubernetes::KUBELET_CONFIG]).map(|path| path.to_string()));
        for paths in [&mut kubelet.kubeconfigs, &mut kubelet.configs] {
            *paths = distinct(paths.drain(..));
        }
        for path in &kubelet.configs {
            let Some(config) = cluster.documents(path).into_iter().next() else { continue };
            kubelet.manifests.extend(config.text_at(&["staticPodPath"]).map(str::to_owned));
            kubelet
                .dns_services
                .extend(config.at(&["clusterDNS"]).iter().flat_map(|list| list.texts()).map(str::to_owned));
        }
        kubelet
    }

    fn read_flags(&mut self, cluster: &mut Cluster, arguments: &[String], directory: &str) {
        let paths = |flag| flag_values(arguments, flag).map(|path| absolute(path, directory));
        self.kubeconfigs.extend(paths("kubeconfig").chain(paths("bootstrap-kubeconfig")));
        // Later drop-ins win, and all of them over the file.
        if let Some(directory) = paths("config-dir").last() {
            self.configs.extend(cluster.drop_ins(&directory, &[".conf"]));
        }
        self.configs.extend(paths("config"));
        self.manifests.extend(paths("pod-manifest-path"));
        self.dns_services
            .extend(flag_values(arguments, "cluster-dns").flat_map(|list| list.split(',')).map(str::to_owned));
    }

    /// The directory of its static pods, if it is told one.
    pub fn manifests(&self) -> Option<&str> {
        self.manifests.first().map(|path| path.trim_end_matches('/')).filter(|path| path.starts_with('/'))
    }

    /// The address of the cluster's DNS service. A link-local one is a cache on the node.
    pub fn dns_service(&self) -> Option<IpAddr> {
        self.dns_services.first()?.parse().ok().filter(|address| !is_link_local(*address))
    }

    /// The server in each of its kubeconfigs. Those name only this cluster; a user's may name others.
    pub fn servers(&self, cluster: &mut Cluster) -> Vec<(String, &str)> {
        let mut servers = Vec::new();
        for path in &self.kubeconfigs {
            for document in cluster.documents(path) {
                let first = document.at(&["clusters"]).and_then(|clusters| clusters.items().first());
                let server = first.and_then(|first| first.text_at(&["cluster", "server"]));
                servers.extend(server.map(|server| (server.to_owned(), path.as_str())));
            }
        }
        servers
    }

    /// Notes the endpoint, the domain, and how far the node is built.
    pub fn describe(&self, cluster: &mut Cluster) {
        for (server, path) in self.servers(cluster) {
            cluster.learn(Fact::ApiEndpoint, &server, path);
        }
        for path in &self.configs {
            if let Some(domain) = cluster.documents(path).first().and_then(|config| config.text_at(&["clusterDomain"]))
            {
                cluster.learn(Fact::Domain, domain, &format!("clusterDomain in {path}"));
            }
        }
        let kubeconfig = cluster.text(kubernetes::KUBELET_KUBECONFIG);
        let is_own = |path: &String| path != kubernetes::BOOTSTRAP_KUBECONFIG && cluster.root.exists(path);
        // An installer points the kubelet at its rotating certificate as one of its last steps.
        cluster.node.stage = match kubeconfig {
            Some(text) if text.contains("client-certificate-data") => Stage::Unfinished,
            Some(_) => Stage::Finished,
            None if self.kubeconfigs.iter().any(is_own) => Stage::Finished,
            None => Stage::NotStarted,
        };
    }
}
