//! Every number that was fitted to data. `bench/fit.py` writes them, for one embedding model.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use anyhow::{Context, Result};
use serde::Deserialize;

use crate::capture::classifier::Classifier;
use crate::embed::Vector;

const WEIGHTS_FILE: &str = "fitted.json";
const WORDS_FILE: &str = "fitted-words.bin";

pub struct Fitted {
    /// The fingerprint of the model that the weights hold for.
    pub model: String,
    pub classifier: Classifier,
    /// Where texts that give a cause or a reason point.
    pub conclusion: Vector,
    pub ranking: Linear,
    pub gate: Linear,
    pub passage_ranking: Linear,
    pub passage_gate: Linear,
    pub guidance: Linear,
}

#[derive(Deserialize)]
struct File {
    model: String,
    classifier: Vec<Vec<f32>>,
    conclusion: Vec<f32>,
    ranking: Linear,
    gate: Linear,
    passage_ranking: Linear,
    passage_gate: Linear,
    guidance: Linear,
}

impl Fitted {
    pub fn built_in() -> &'static Arc<Self> {
        static BUILT_IN: LazyLock<Arc<Fitted>> = LazyLock::new(|| {
            let words = include_bytes!("../data/fitted-words.bin");
            let fitted = Fitted::parse(include_str!("../data/fitted.json"), words.into());
            Arc::new(fitted.expect("valid weights"))
        });
        &BUILT_IN
    }

    /// The weights that lie beside a model's file, which take the place of the built-in ones.
    pub fn beside(model: &Path) -> Result<Option<Self>> {
        let file = model.with_file_name(WEIGHTS_FILE);
        let read = || {
            let words = fs::read(model.with_file_name(WORDS_FILE))?;
            Self::parse(&fs::read_to_string(&file)?, words.into())
        };
        let fitted = file.exists().then(read).transpose();
        fitted.with_context(|| format!("cannot read {} with its {WORDS_FILE}", file.display()))
    }

    fn parse(json: &str, words: Cow<'static, [u8]>) -> Result<Self> {
        let file: File = serde_json::from_str(json)?;
        Ok(Self {
            model: file.model,
            classifier: Classifier::new(words, file.classifier)?,
            conclusion: Vector::towards(file.conclusion.as_slice().try_into()?),
            ranking: file.ranking,
            gate: file.gate,
            passage_ranking: file.passage_ranking,
            passage_gate: file.passage_gate,
            guidance: file.guidance,
        })
    }
}

/// Weights by the name of their signal, and a constant by the name `bias`.
#[derive(Deserialize)]
pub struct Linear(BTreeMap<String, f32>);

impl Linear {
    pub fn weight(&self, name: &str) -> f32 {
        self.0.get(name).copied().unwrap_or(0.0)
    }

    /// The weighted sum, as a function of the values of `names`.
    pub fn over<const N: usize>(&self, names: [&str; N]) -> impl Fn([f32; N]) -> f32 + use<N> {
        let (weights, bias) = (names.map(|name| self.weight(name)), self.weight("bias"));
        move |values| bias + weights.iter().zip(values).map(|(w, value)| w * value).sum::<f32>()
    }
}

/// Defines the named inputs of a weighted sum.
macro_rules! signals {
    ($(#[$about:meta])* $type:ident { $($(#[$doc:meta])* $name:ident,)+ }) => {
        $(#[$about])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
        #[serde(default)]
        pub struct $type {
            $(
                $(#[$doc])*
                #[serde(skip_serializing_if = "crate::record::is_default", serialize_with = "crate::fitted::rounded")]
                pub $name: f32,
            )+
        }

        impl $type {
            pub const COUNT: usize = [$(stringify!($name)),+].len();
            pub const NAMES: [&str; Self::COUNT] = [$(stringify!($name)),+];

            pub fn values(&self) -> [f32; Self::COUNT] {
                [$(self.$name),+]
            }
        }
    };
}

pub(crate) use signals;

pub(crate) fn rounded<S: serde::Serializer>(number: &f32, to: S) -> Result<S::Ok, S::Error> {
    to.serialize_f64((f64::from(*number) * 1000.0).round() / 1000.0)
}
