//! Charts that look up live objects, generate values, or were installed by Helm.

mod adoption;
mod generated;
mod lookups;
mod losses;
mod revisions;

use std::process::Command;

use sandbox::programs::{Program, find};
use serde_json::Value;

use crate::harness::objects::{annotated, deployment, job};
use crate::harness::{Output, World, secret_value};

/// A Secret `db` whose password is generated once, and looked up from then on.
const LOOKED_UP: &str = r#"{{- $old := lookup "v1" "Secret" .Release.Namespace "db" }}
{{- if and .Release.IsUpgrade (not $old) }}{{ fail "an upgrade needs the password" }}{{ end }}
apiVersion: v1
kind: Secret
metadata: {name: db}
data:
  user: {{ .Values.user | b64enc }}
  password: {{ if $old }}{{ $old.data.password }}{{ else }}{{ randAlphaNum 20 | b64enc }}{{ end }}
"#;

/// The same Secret, with a new password in each render.
const GENERATED: &str = r#"apiVersion: v1
kind: Secret
metadata: {name: db}
stringData:
  user: {{ .Values.user }}
  password: {{ randAlphaNum 20 | quote }}
"#;

/// An app that is a chart at the root of its repository.
struct Chart(World);

impl std::ops::Deref for Chart {
    type Target = World;

    fn deref(&self) -> &World {
        &self.0
    }
}

impl Chart {
    fn new() -> Self {
        Self::with(&[Program::Helm])
    }

    fn with(helm: &'static [Program]) -> Self {
        let mut world = World::shared();
        world.programs = helm;
        world.repository.write("Chart.yaml", "apiVersion: v2\nname: db\nversion: 1.0.0\n");
        world.repository.write("values.yaml", "{user: admin, tag: one}");
        Self(world)
    }

    /// With this Secret, a Deployment that has a checksum of it, and a hook for every change.
    fn database(helm: &'static [Program], secret: &str) -> Self {
        let chart = Self::with(helm);
        let checksum = r#"checksum/secret: '{{ include (print .Template.BasePath "/secret.yaml") . | sha256sum }}'"#;
        chart.template("secret", secret);
        chart.template("deployment", &deployment("db", checksum, ""));
        chart.template("hook", &hook("migrate", "pre-install,pre-upgrade"));
        chart
    }

    fn template(&self, name: &str, text: &str) {
        self.repository.write(&format!("templates/{name}.yaml"), self.fill(text));
    }

    fn helm(&self, arguments: &[&str]) -> Output {
        let mut command = Command::new(find(self.programs[0]).unwrap());
        command
            .env_clear()
            .env("HOME", self.repository.path().join(".git/home"))
            .env("KUBECONFIG", self.admin_kubeconfig())
            .current_dir(self.repository.path())
            .args(["--namespace", &self.name])
            .args(arguments.iter().map(|argument| self.fill(argument)));
        Output::of(command)
    }

    fn helm_install(&self) {
        self.repository.write(".helmignore", ".git/\n");
        self.helm(&["install", "$NS", "."]).succeeds();
    }

    fn secret(&self, name: &str, key: &str) -> String {
        secret_value(&self.object(&format!("Secret/$NS/{name}")), key)
    }

    fn password(&self) -> String {
        self.secret("db", "password")
    }

    fn pod_template(&self) -> Value {
        self.object("Deployment/$NS/db")["spec"]["template"].clone()
    }

    fn uid(&self, id: &str) -> Value {
        self.object(id)["metadata"]["uid"].clone()
    }

    /// toposync's writes to the app's own namespace, but for Events.
    fn changes(&self) -> usize {
        self.writes()
            .iter()
            .filter(|it| it.namespace == self.name && it.resource != "events")
            .count()
    }

    /// Commits, starts an agent, commits a README, and checks that the agent changes nothing.
    fn assert_agent_changes_nothing(&self) {
        let before = self.changes();
        self.repository.commit("Add the chart");
        let agent = self.follow(&[]);
        agent.reaches("Synced");
        self.repository.write("README.md", format!("{:?}", std::time::Instant::now()));
        let commit = self.repository.commit("Explain the chart");
        agent.until(&["the source loaded", &commit]);
        agent.reaches("Synced");
        agent.stop();
        assert_eq!(self.changes(), before);
        self.assert_converged(&[]);
    }
}

fn hook(name: &str, moments: &str) -> String {
    annotated(&job(name, "", ""), &format!("helm.sh/hook: '{moments}'"))
}
