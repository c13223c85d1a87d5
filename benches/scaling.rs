//! How the offline commands grow on inputs where many objects relate to many others.

use std::fs;
use std::path::Path;

use sandbox::Repository;
use serde_json::{Value, json};

use crate::table::Table;
use crate::usage::Usage;
use crate::{binary, objects};

const RUNS: usize = 5;
const OBJECTS: usize = 10_000;
const RBAC: &str = "rbac.authorization.k8s.io/v1";
const PLAN: &str = "plan .";
const DELETE: &str = "plan . --delete";
const ARGO_CD: &str = "render . --for argocd";
const DIFF: &str = "diff . --base=main --fail-on=none";

/// An app of about this many objects.
type Shape = fn(usize) -> Vec<Value>;

const CASES: &[(&str, Shape, &[&str])] = &[
    (
        "Workloads and bindings on one ServiceAccount",
        one_account,
        &[
            PLAN,
            DELETE,
            "plan . --delete --why ServiceAccount/a",
            "plan . -o json",
            "plan . -o dot",
            ARGO_CD,
        ],
    ),
    ("A webhook on everything for each 100 objects", webhooks, &[PLAN, DELETE, ARGO_CD]),
    ("Workloads with a Service and a NetworkPolicy each", services, &[PLAN, ARGO_CD]),
    ("Operators with a CRD, a webhook and a Namespace each", operators, &[PLAN, DELETE, ARGO_CD]),
    ("Hooks on one ServiceAccount, and waves", hooks, &[PLAN, DELETE, ARGO_CD]),
];

pub fn run() {
    let mut table = Table::default();
    for (name, shape, commands) in CASES {
        let homes = [OBJECTS / 10, OBJECTS].map(|size| {
            let home = tempfile::tempdir().unwrap();
            fs::write(home.path().join("app.yaml"), text(&shape(size))).unwrap();
            home
        });
        for command in *commands {
            compare(&mut table, name, command, homes.each_ref().map(|home| home.path()));
        }
    }
    let changes: [(&str, [usize; 2], Version); 2] = [
        ("Objects that all change", [OBJECTS / 10, OBJECTS], many_objects),
        ("A ConfigMap of 100 kB and of 1 MB", [33_000, 330_000], long_config_map),
    ];
    for (name, sizes, version) in changes {
        let repositories = sizes.map(|size| {
            let repository = Repository::init();
            repository.write("app.yaml", version(size, false));
            repository.commit("Add the app");
            repository.write("app.yaml", version(size, true));
            repository
        });
        compare(&mut table, name, DIFF, repositories.each_ref().map(|it| it.path()));
    }
    table.print();
}

fn compare(table: &mut Table, name: &str, command: &str, homes: [&Path; 2]) {
    let [tenth, whole] = homes.map(|home| {
        Usage::median((0..RUNS).map(|_| Usage::of(binary::offline(home).args(command.split(' ')))))
    });
    table.figure(&format!("{name}: `{command}`"), format!("{tenth} and {whole}"));
    table.at_most("Time, against a tenth", whole.seconds / tenth.seconds, 12.0);
    table.at_most("Memory, against a tenth", whole.mebibytes / tenth.mebibytes, 12.0);
}

fn text(objects: &[Value]) -> String {
    objects.iter().map(objects::yaml).collect()
}

fn object(api_version: &str, kind: &str, name: &str, mut fields: Value) -> Value {
    fields["apiVersion"] = api_version.into();
    fields["kind"] = kind.into();
    fields["metadata"]["name"] = name.into();
    fields
}

fn workload(name: &str, account: &str) -> Value {
    let mut workload = objects::deployment(name);
    workload["spec"]["template"]["spec"]["serviceAccountName"] = account.into();
    workload
}

fn binding(name: &str, role: &str, account: &str) -> Value {
    let subject = json!({"kind": "ServiceAccount", "namespace": "default", "name": account});
    let fields = json!({"roleRef": {"kind": "ClusterRole", "name": role}, "subjects": [subject]});
    object(RBAC, "ClusterRoleBinding", name, fields)
}

fn service(name: &str) -> Value {
    object("v1", "Service", name, json!({"spec": {"selector": {"app": name}}}))
}

fn webhook(name: &str, group: &str) -> Value {
    let webhook = json!({
        "rules": [{"apiGroups": [group], "operations": ["*"], "resources": ["*"]}],
        "clientConfig": {"service": {"namespace": "default", "name": name}},
    });
    let fields = json!({"webhooks": [webhook]});
    object("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", name, fields)
}

fn names(count: usize) -> impl Iterator<Item = String> {
    (0..count).map(|index| format!("x{index}"))
}

fn one_account(size: usize) -> Vec<Value> {
    let pairs = names(size / 2).flat_map(|it| [workload(&it, "a"), binding(&it, "view", "a")]);
    pairs.chain([object("v1", "ServiceAccount", "a", json!({}))]).collect()
}

fn webhooks(size: usize) -> Vec<Value> {
    let webhooks =
        names(size / 100).flat_map(|it| [workload(&it, &it), service(&it), webhook(&it, "*")]);
    names(size).map(|name| object("v1", "ConfigMap", &name, json!({}))).chain(webhooks).collect()
}

fn services(size: usize) -> Vec<Value> {
    let policy = |name: &str| {
        let fields = json!({"spec": {"podSelector": {"matchLabels": {"app": name}}}});
        object("networking.k8s.io/v1", "NetworkPolicy", name, fields)
    };
    names(size / 3).flat_map(|it| [workload(&it, &it), service(&it), policy(&it)]).collect()
}

fn operators(size: usize) -> Vec<Value> {
    let operator = |name: String| {
        let group = format!("{name}.example.com");
        let rule = json!({"apiGroups": [group], "resources": ["*"], "verbs": ["*"]});
        let kind = json!({"kind": "Thing", "plural": "things"});
        let versions = json!([{"name": "v1", "served": true, "storage": true}]);
        let spec =
            json!({"group": group, "names": kind, "scope": "Namespaced", "versions": versions});
        let crd = format!("things.{group}");
        [
            object("v1", "Namespace", &name, json!({})),
            object(
                "apiextensions.k8s.io/v1",
                "CustomResourceDefinition",
                &crd,
                json!({"spec": spec}),
            ),
            object(RBAC, "ClusterRole", &name, json!({"rules": [rule]})),
            binding(&name, &name, &name),
            workload(&name, &name),
            service(&name),
            webhook(&name, &group),
            object(&format!("{group}/v1"), "Thing", "a", json!({"metadata": {"namespace": name}})),
        ]
    };
    names(size / 8).flat_map(operator).collect()
}

fn hooks(size: usize) -> Vec<Value> {
    let group = |(index, name): (usize, String)| {
        let hook = json!({"helm.sh/hook": "pre-install", "helm.sh/hook-weight": index.to_string()});
        let spec = workload(&name, "a")["spec"].take();
        let wave = json!({"argocd.argoproj.io/sync-wave": (index / 10).to_string()});
        [
            object(
                "batch/v1",
                "Job",
                &name,
                json!({"metadata": {"annotations": hook}, "spec": spec}),
            ),
            binding(&name, "view", "a"),
            object("v1", "ConfigMap", &name, json!({"metadata": {"annotations": wave}})),
        ]
    };
    names(size / 3).enumerate().flat_map(group).collect()
}

/// A file of some size, before or after a change.
type Version = fn(usize, bool) -> String;

fn many_objects(size: usize, is_changed: bool) -> String {
    let mut objects = one_account(size);
    for object in &mut objects {
        object["metadata"]["labels"]["changed"] = is_changed.to_string().into();
    }
    text(&objects)
}

/// Few distinct lines are the worst case for a diff. One in 20 changes.
fn long_config_map(lines: usize, is_changed: bool) -> String {
    let mut random = fastrand::Rng::with_seed(1);
    let line = |index: usize| {
        let mark = if is_changed && index.is_multiple_of(20) { "x" } else { "" };
        format!("{}{mark}\n", random.usize(..50))
    };
    let content: String = (0..lines).map(line).collect();
    object("v1", "ConfigMap", "a", json!({"data": {"key": content}})).to_string()
}
