//! What else is in the cluster around a removal, and whose it is.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use crate::json::Fields;
use crate::live::Live;
use crate::manifest::{Manifest, ObjectId, catalog};
use crate::rules::Rules;

/// Owner references can form a loop.
const MAX_GENERATIONS: usize = 16;

#[derive(Default)]
pub struct Census {
    pub objects: BTreeMap<ObjectId, Live>,
    by_uid: HashMap<String, ObjectId>,
    /// Owners that the server said do not exist.
    pub gone: HashSet<String>,
    /// The Namespaces and CRDs whose contents could not be listed, and why.
    pub uncounted: HashMap<ObjectId, String>,
}

impl Census {
    pub fn add(&mut self, live: Live) {
        // Two API groups may serve one object.
        if !self.knows(live.uid()) {
            self.by_uid.insert(live.uid().to_owned(), live.id().clone());
            self.objects.insert(live.id().clone(), live);
        }
    }

    pub fn knows(&self, uid: &str) -> bool {
        self.by_uid.contains_key(uid) || self.gone.contains(uid)
    }

    /// What a Namespace or CRD would take along.
    pub fn within<'a>(&'a self, container: &'a Manifest) -> impl Iterator<Item = &'a Live> {
        let kind = catalog::defined_kind(container);
        let namespace = container.id.kind.is("Namespace").then_some(&container.id.name);
        let all = (kind.is_some() || namespace.is_some()).then(|| self.objects.values());
        all.into_iter().flatten().filter(move |live| {
            Some(&live.id().kind) == kind.as_ref()
                || (namespace.is_some() && live.id().namespace.as_ref() == namespace)
        })
    }
}

pub fn is_container(id: &ObjectId) -> bool {
    id.kind.is("Namespace") || id.kind.is_crd()
}

pub fn is_running(pod: &Live) -> bool {
    !pod.is_terminating()
        && !matches!(pod.body().text("status.phase"), Some("Succeeded" | "Failed"))
}

/// How an object is related to the app. Labels play no part, since operators copy them.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kin {
    /// Is being deleted, or will be, since its owners are gone.
    Garbage,
    /// Turns up in namespaces by itself.
    Ambient,
    Own,
    /// Kubernetes deletes it with this object of the app.
    Descendant {
        root: ObjectId,
        through_pod: bool,
    },
    /// Came from the app, but has no owner to be deleted with.
    Generated,
    Foreign,
}

/// The app's objects, and the ownerless ones that came from them.
#[derive(Default)]
pub struct Family {
    by_uid: HashMap<String, ObjectId>,
    pub generated: BTreeSet<ObjectId>,
}

impl Family {
    pub fn new(
        own: &[Manifest],
        products: &BTreeMap<ObjectId, usize>,
        recorded: &BTreeSet<ObjectId>,
        census: &Census,
    ) -> Self {
        let by_uid = own
            .iter()
            .filter_map(|object| {
                Some((object.body.text("metadata.uid")?.to_owned(), object.id.clone()))
            })
            .collect();
        let mut claim_stems = HashSet::new();
        for set in own.iter().filter(|object| object.id.kind.is("StatefulSet")) {
            let templates = set
                .body
                .items("spec.volumeClaimTemplates")
                .iter()
                .filter_map(|template| template.text("metadata.name"));
            claim_stems.extend(
                templates
                    .map(|template| (set.id.namespace(), format!("{template}-{}", set.id.name))),
            );
        }
        let is_set_claim = |id: &ObjectId| {
            let stem =
                id.name.rsplit_once('-').filter(|(_, ordinal)| ordinal.parse::<u32>().is_ok());
            id.kind.is("PersistentVolumeClaim")
                && stem.is_some_and(|(stem, _)| {
                    claim_stems.contains(&(id.namespace(), stem.to_owned()))
                })
        };
        let found =
            census.objects.keys().filter(|id| products.contains_key(id) || is_set_claim(id));
        Self { by_uid, generated: found.chain(recorded).cloned().collect() }
    }

    pub fn own(&self, uid: &str) -> Option<&ObjectId> {
        self.by_uid.get(uid)
    }

    pub fn kin(&self, live: &Live, census: &Census, rules: &Rules) -> Kin {
        // Kubernetes keeps the Endpoints of a Service without making it their owner.
        let kept_by_kubernetes = live.id().kind.is("Endpoints")
            && live.managers.iter().all(|manager| manager == "kube-controller-manager");
        match self.own(live.uid()) {
            Some(_) => Kin::Own,
            None if kept_by_kubernetes || rules.is_ambient(live.id()) => Kin::Ambient,
            None => self.lineage(live, census, MAX_GENERATIONS),
        }
    }

    fn lineage(&self, live: &Live, census: &Census, generations_left: usize) -> Kin {
        let of_owner = |uid: &str| match (self.own(uid), census.by_uid.get(uid)) {
            (Some(root), _) => {
                Kin::Descendant { root: root.clone(), through_pod: root.kind.is("Pod") }
            }
            (None, Some(owner)) if generations_left > 0 => {
                match self.lineage(&census.objects[owner], census, generations_left - 1) {
                    Kin::Descendant { root, through_pod } => {
                        Kin::Descendant { root, through_pod: through_pod || owner.kind.is("Pod") }
                    }
                    other => other,
                }
            }
            _ if census.gone.contains(uid) => Kin::Garbage,
            _ => Kin::Foreign,
        };
        // An object lasts as long as any one of its owners.
        match live.owners().map(of_owner).max() {
            _ if live.is_terminating() => Kin::Garbage,
            Some(kin) => kin,
            None if self.generated.contains(live.id()) => Kin::Generated,
            None => Kin::Foreign,
        }
    }
}
