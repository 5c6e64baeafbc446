//! The clusters that a kubeconfig lists.

use super::yaml::Node;

/// An item of `clusters`.
pub struct KubeconfigCluster<'a> {
    pub server: Option<&'a str>,
    /// The value of `proxy-url`.
    pub proxy: Option<&'a Node>,
}

pub fn clusters(kubeconfig: &Node) -> impl Iterator<Item = KubeconfigCluster<'_>> {
    let items = kubeconfig.at(&["clusters"]).map(Node::items).unwrap_or_default();
    items.iter().map(|item| KubeconfigCluster {
        server: item.text_at(&["cluster", "server"]),
        proxy: item.at(&["cluster", "proxy-url"]),
    })
}
