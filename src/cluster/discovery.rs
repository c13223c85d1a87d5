//! Which kinds the server serves. Each group version is asked for on its own, so that a broken
//! one affects only its own kinds.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
use tokio::sync::OnceCell;

use super::client::Request;
use super::{ApiError, Cluster};
use crate::json::Fields;
use crate::manifest::catalog::{Catalog, Scope};
use crate::manifest::{GroupKind, ObjectId};
use crate::shared::locked;

/// A group whose backend is down stays down for longer than a plan should wait.
const PATIENCE: Duration = Duration::from_secs(1);
const ESCAPED_IN_PATHS: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b':');

/// A kind at one version, and where its objects are found.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Resource {
    pub kind: GroupKind,
    pub version: Arc<str>,
    pub plural: Arc<str>,
    pub namespaced: bool,
    /// Whether its objects are stored, unlike metrics or access reviews.
    pub stored: bool,
}

impl Resource {
    /// A built-in kind at `v1`, which every supported server serves.
    pub fn v1(kind: &str, plural: &str, namespaced: bool) -> Self {
        Self {
            kind: GroupKind::parse(kind),
            version: "v1".into(),
            plural: plural.into(),
            namespaced,
            stored: true,
        }
    }

    pub fn namespaces() -> Self {
        Self::v1("Namespace", "namespaces", false)
    }

    pub fn secrets() -> Self {
        Self::v1("Secret", "secrets", true)
    }

    pub fn leases() -> Self {
        Self::v1("Lease.coordination.k8s.io", "leases", true)
    }

    pub fn crds() -> Self {
        let kind = "CustomResourceDefinition.apiextensions.k8s.io";
        Self::v1(kind, "customresourcedefinitions", false)
    }

    /// The kinds that make a workload an operator.
    pub fn operator_parts() -> [Self; 7] {
        [
            Self::v1("Deployment.apps", "deployments", true),
            Self::v1("StatefulSet.apps", "statefulsets", true),
            Self::v1("DaemonSet.apps", "daemonsets", true),
            Self::v1("Role.rbac.authorization.k8s.io", "roles", true),
            Self::v1("RoleBinding.rbac.authorization.k8s.io", "rolebindings", true),
            Self::v1("ClusterRole.rbac.authorization.k8s.io", "clusterroles", false),
            Self::v1("ClusterRoleBinding.rbac.authorization.k8s.io", "clusterrolebindings", false),
        ]
    }

    pub fn api_version(&self) -> String {
        match &*self.kind.group {
            "" => self.version.to_string(),
            group => format!("{group}/{}", self.version),
        }
    }

    /// Gives a catalog the server's word on this kind.
    pub fn teach(&self, catalog: &mut Catalog) {
        catalog.learn(
            self.kind.clone(),
            if self.namespaced { Scope::Namespaced } else { Scope::Cluster },
            &self.plural,
        );
    }

    pub fn id_of(&self, object: &Value) -> ObjectId {
        let name = object.text("metadata.name").unwrap_or_default();
        self.kind.named(object.text("metadata.namespace"), name)
    }

    /// Whether an identity has a namespace exactly if this kind takes one.
    pub fn fits(&self, id: &ObjectId) -> bool {
        self.namespaced == id.namespace.is_some()
    }

    pub(super) fn collection(&self, namespace: Option<&str>) -> String {
        let root = root(&self.kind.group, &self.version);
        match namespace {
            Some(namespace) => format!("{root}/namespaces/{}/{}", escape(namespace), self.plural),
            None => format!("{root}/{}", self.plural),
        }
    }

    pub(super) fn path(&self, id: &ObjectId) -> String {
        format!("{}/{}", self.collection(id.namespace()), escape(&id.name))
    }
}

fn escape(segment: &str) -> impl std::fmt::Display {
    utf8_percent_encode(segment, ESCAPED_IN_PATHS)
}

fn root(group: &str, version: &str) -> String {
    if group.is_empty() {
        format!("/api/{}", escape(version))
    } else {
        format!("/apis/{}/{}", escape(group), escape(version))
    }
}

type Answer = Arc<OnceCell<Result<Arc<Value>, ApiError>>>;

/// Answers stay the same until `forget`, so that one plan sees one state of the API.
pub struct Discovery {
    cluster: Cluster,
    answers: Mutex<HashMap<String, Answer>>,
}

impl Discovery {
    pub fn new(cluster: &Cluster) -> Self {
        Self { cluster: cluster.clone(), answers: Mutex::default() }
    }

    /// `None` means that the server said it has no such kind. Any doubt is an error.
    pub async fn at_version(
        &self,
        kind: &GroupKind,
        version: &str,
    ) -> Result<Option<Resource>, ApiError> {
        let of_kind = |entry: &Value| entry["kind"] == *kind.kind;
        Ok(self.resources_where(&kind.group, version, of_kind).await?.into_iter().next())
    }

    /// The kind at `wanted` if that is served, and else at the best version that is.
    pub async fn find(
        &self,
        kind: &GroupKind,
        wanted: Option<&str>,
    ) -> Result<Option<Resource>, ApiError> {
        if let Some(version) = wanted
            && let Some(resource) = self.at_version(kind, version).await?
        {
            return Ok(Some(resource));
        }
        let mut outcome = Ok(None);
        for version in self.versions().await?.remove(&*kind.group).unwrap_or_default() {
            match self.at_version(kind, &version).await {
                Ok(None) => {}
                Ok(found) => return Ok(found),
                Err(error) => outcome = Err(error),
            }
        }
        outcome
    }

    /// Each of the `wanted` group versions, by its name in `apiVersion`, and what it serves. Those
    /// of a group come in the order of preference.
    pub async fn walk(
        &self,
        wanted: impl Fn(&str, &str) -> bool,
    ) -> Result<Vec<(String, Result<Vec<Resource>, ApiError>)>, ApiError> {
        let (groups, mut lookups) = (self.versions().await?, Vec::new());
        for (group, versions) in &groups {
            for (rank, version) in versions.iter().enumerate() {
                if wanted(group, version) {
                    let api = format!("{group}/{version}").trim_start_matches('/').to_owned();
                    lookups.push(async move {
                        (rank, api, self.resources_where(group, version, |_| true).await)
                    });
                }
            }
        }
        let mut answers = super::concurrently(lookups).await;
        answers.sort_by_key(|(rank, ..)| *rank);
        Ok(answers.into_iter().map(|(_, api, resources)| (api, resources)).collect())
    }

    pub async fn server_version(&self) -> Result<String, ApiError> {
        Ok(self.ask("/version".into()).await?.text("gitVersion").unwrap_or_default().to_owned())
    }

    /// Each path that was asked for, with `None` where the server gave no answer.
    pub(super) fn into_answers(self) -> BTreeMap<String, Option<Arc<Value>>> {
        let answer = |(path, answer): (&String, &Answer)| match answer.get()? {
            Err(error) if error.code() == Some(404) => None,
            result => Some((path.clone(), result.clone().ok())),
        };
        locked(&self.answers).iter().filter_map(answer).collect()
    }

    /// Makes the next look-up in a group ask the server again.
    pub fn forget(&self, group: &str) {
        let prefix = root(group, "");
        locked(&self.answers).retain(|path, _| path != "/apis" && !path.starts_with(&prefix));
    }

    /// The versions of each group, the preferred one first.
    async fn versions(&self) -> Result<HashMap<String, Vec<String>>, ApiError> {
        let answer = self.ask("/apis".into()).await?;
        let group = |group: &Value| {
            let versions = group
                .items("versions")
                .iter()
                .filter_map(|version| Some(version.text("version")?.to_owned()));
            Some((group.text("name")?.to_owned(), versions.collect()))
        };
        Ok(answer
            .items("groups")
            .iter()
            .filter_map(group)
            .chain([(String::new(), vec!["v1".to_owned()])])
            .collect())
    }

    async fn resources_where(
        &self,
        group: &str,
        version: &str,
        wanted: impl Fn(&Value) -> bool,
    ) -> Result<Vec<Resource>, ApiError> {
        let answer = match self.ask(root(group, version)).await {
            Err(error) if error.code() == Some(404) => return Ok(Vec::new()),
            answer => answer?,
        };
        let resource = |entry: &Value| {
            Some(Resource {
                kind: GroupKind::new(group, entry.text("kind")?),
                version: version.into(),
                plural: entry.text("name").filter(|name| !name.contains('/'))?.into(),
                namespaced: entry.is_true("namespaced"),
                stored: ["list", "delete"]
                    .iter()
                    .all(|verb| entry.texts("verbs").any(|offered| offered == *verb)),
            })
        };
        Ok(answer
            .items("resources")
            .iter()
            .filter(|entry| wanted(entry))
            .filter_map(resource)
            .collect())
    }

    async fn ask(&self, path: String) -> Result<Arc<Value>, ApiError> {
        let answer = locked(&self.answers).entry(path.clone()).or_default().clone();
        let fetch = || async {
            Ok(Arc::new(self.cluster.send_for(&Request::get(path), PATIENCE).await?.body))
        };
        answer.get_or_init(fetch).await.clone()
    }
}
