//! A blocking connection to PostgreSQL. No error from here holds the URL. Nothing is kept in the
//! session, which behind a pooler is another for each transaction.

use std::sync::Arc;
use std::time::Duration;

use aelf_memory::pattern;
use anyhow::{Context, Result, anyhow, bail};
use percent_encoding::percent_decode_str;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls_platform_verifier::BuilderVerifierExt;
use tokio::runtime::Runtime;
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Config, Row};
use tokio_postgres_rustls::MakeRustlsConnect;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const QUERY_TIMEOUT: Duration = Duration::from_secs(40);

// The library knows neither the verifying modes nor a file of roots.
pattern!(TLS_OPTION = r"[?&](sslmode|sslrootcert)=([^&]*)");

pub struct Connection {
    client: Client,
    runtime: Runtime,
}

impl Connection {
    pub fn open(url: &str) -> Result<Self> {
        let option = |name: &str| {
            TLS_OPTION
                .captures_iter(url)
                .find(|found| found[1] == *name)
                .map(|found| percent_decode_str(&found[2]).decode_utf8_lossy().into_owned())
        };
        let rest = TLS_OPTION.replace_all(url.trim(), "");
        let rest = if url.contains('?') && !rest.contains('?') {
            replace_first_after_host(&rest)
        } else {
            rest.into_owned()
        };
        let parsed = rest
            .parse::<Config>()
            .ok()
            .filter(|config| rest.starts_with("postgres") && !config.get_hosts().is_empty());
        let options = rest.rsplit('@').next().and_then(|address| address.split_once('?'));
        let is_unknown =
            |option: &&str| format!("postgresql://host?{option}").parse::<Config>().is_err();
        if let Some(unknown) = options.and_then(|(_, all)| all.split('&').find(is_unknown)) {
            let name = unknown.split('=').next().unwrap_or_default();
            bail!(
                "aelf does not know the option {name:?} in postgres_url, or its value; take it out"
            );
        }
        let mut config = parsed.context(
            "postgres_url is not like postgresql://USER:PASSWORD@HOST/DATABASE; write any of @ : / ? & % in the password as %40 and so on",
        )?;
        let is_local = |host: &Host| match host {
            Host::Tcp(name) => {
                name == "localhost"
                    || name.parse::<std::net::IpAddr>().is_ok_and(|ip| ip.is_loopback())
            }
            Host::Unix(_) => true,
        };
        let (mode, roots) =
            (option("sslmode"), option("sslrootcert").filter(|file| file != "system"));
        config.ssl_mode(match mode.as_deref() {
            Some("disable") => SslMode::Disable,
            None | Some("allow" | "prefer")
                if roots.is_none()
                    && config.get_hosts().iter().all(is_local)
                    && config.get_hostaddrs().is_empty() =>
            {
                SslMode::Disable
            }
            None | Some("allow" | "prefer" | "require" | "verify-ca" | "verify-full") => {
                SslMode::Require
            }
            Some(_) => bail!("sslmode in postgres_url has to be verify-full or disable"),
        });
        config.application_name("aelf").keepalives_idle(Duration::from_secs(30));
        let tls = MakeRustlsConnect::new(verifying(roots.as_deref())?);
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let (client, driver) = within(&runtime, CONNECT_TIMEOUT, config.connect(tls)).map_err(|cause| {
            match format!("{cause:#}").contains("UnknownIssuer") {
                true => anyhow!(
                    "the database's TLS certificate is from an authority that is not known here. Get \
                     that authority's certificate from your provider, and add sslrootcert=FILE to postgres_url"
                ),
                false => cause,
            }
        })?;
        runtime.spawn(driver);
        Ok(Self { client, runtime })
    }

    pub fn run(&self, statements: &str) -> Result<()> {
        within(&self.runtime, QUERY_TIMEOUT, self.client.batch_execute(statements))
    }

    /// In one exchange and with no named statement, which a pooler could lose between two.
    pub fn query(&self, sql: &str, params: &[&dyn Param]) -> Result<Vec<Row>> {
        let params: Vec<_> = params.iter().map(|param| param.typed()).collect();
        within(&self.runtime, QUERY_TIMEOUT, self.client.query_typed(sql, &params))
    }
}

pub trait Param {
    fn typed(&self) -> (&(dyn ToSql + Sync), Type);
}

macro_rules! params {
    ($($rust:ty => $sql:ident,)+) => {
        $(impl Param for $rust {
            fn typed(&self) -> (&(dyn ToSql + Sync), Type) {
                (self, Type::$sql)
            }
        })+
    };
}

params! {
    &str => TEXT,
    String => TEXT,
    Option<String> => TEXT,
    bool => BOOL,
    i64 => INT8,
    Vec<String> => TEXT_ARRAY,
    Vec<&String> => TEXT_ARRAY,
    Vec<Option<String>> => TEXT_ARRAY,
    Vec<Option<&String>> => TEXT_ARRAY,
    Vec<Option<&Vec<u8>>> => BYTEA_ARRAY,
}

/// The options that are left start with `&` once the first has been taken out.
fn replace_first_after_host(url: &str) -> String {
    let (credentials, rest) = url.split_at(url.rfind('@').unwrap_or(0));
    format!("{credentials}{}", rest.replacen('&', "?", 1))
}

/// Checks the server's certificate and name, against `roots` or else the system's.
fn verifying(roots: Option<&str>) -> Result<rustls::ClientConfig> {
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let builder = rustls::ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?;
    let Some(file) = roots else {
        return Ok(builder.with_platform_verifier()?.with_no_client_auth());
    };
    let mut store = rustls::RootCertStore::empty();
    for certificate in
        CertificateDer::pem_file_iter(file).with_context(|| format!("cannot read {file}"))?
    {
        store.add(certificate?)?;
    }
    Ok(builder.with_root_certificates(store).with_no_client_auth())
}

fn within<T>(
    runtime: &Runtime,
    timeout: Duration,
    work: impl Future<Output = Result<T, tokio_postgres::Error>>,
) -> Result<T> {
    let done = runtime.block_on(async { tokio::time::timeout(timeout, work).await });
    done.map_err(|_| anyhow!("PostgreSQL did not answer in {} s", timeout.as_secs()))?
        .context("PostgreSQL")
}
