//! Parts of ids, which select kernels.

use crate::{Family, Kernel, families};
use nvconform_isa::Target;
use std::str::FromStr;

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct QueryError(String);

/// Some kernels of one family: for each axis, the values that were asked for, or none to allow all.
#[derive(Clone, Debug)]
pub struct Query {
    pub(crate) family: &'static Family,
    pub(crate) asked: Vec<Vec<u8>>,
    /// Whether an axis of which nothing was asked has the values that were added since the first release.
    pub(crate) additions: bool,
}

impl Query {
    pub fn everything() -> Vec<Query> {
        families().iter().map(Query::whole).collect()
    }

    pub(crate) fn whole(family: &'static Family) -> Query {
        Query { family, asked: vec![Vec::new(); family.axes.len()], additions: true }
    }

    /// The query as the first release read it, but for the additions that it asks for.
    pub(crate) fn without_additions(&self) -> Query {
        Query { additions: false, ..self.clone() }
    }

    pub fn family(&self) -> &'static Family {
        self.family
    }

    /// One query for each family that `text` selects. Among several, those that lack a named value drop out.
    pub fn parse(text: &str) -> Result<Vec<Query>, QueryError> {
        let (prefix, terms) = text.split_once(':').unwrap_or((text, ""));
        let selects = |family: &&Family| {
            family.name().strip_prefix(prefix).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        let (queries, errors): (Vec<_>, Vec<_>) =
            families().iter().filter(selects).map(|family| Query::narrow(family, terms)).partition(Result::is_ok);
        if !queries.is_empty() {
            return queries.into_iter().collect();
        }
        Err(errors.into_iter().find_map(Result::err).unwrap_or_else(|| {
            let names: Vec<_> = families().iter().map(Family::name).collect();
            QueryError(format!("unknown family `{prefix}`; the families are {}", names.join(", ")))
        }))
    }

    fn narrow(family: &'static Family, terms: &str) -> Result<Query, QueryError> {
        let mut query = Query::whole(family);
        for term in terms.split(',').map(str::trim).filter(|term| !term.is_empty()) {
            let (name, value) =
                term.split_once('=').ok_or_else(|| QueryError(format!("`{term}` is not DIMENSION=VALUE")))?;
            let index = family.axes.iter().position(|axis| axis.name == name).ok_or_else(|| {
                let names: Vec<_> = family.axes.iter().map(|axis| axis.name).collect();
                QueryError(format!("{} has no dimension `{name}`; it has {}", family.name(), names.join(", ")))
            })?;
            let axis = &family.axes[index];
            let unknown = || {
                QueryError(format!(
                    "unknown {name} `{value}` in {}; expected one of {}",
                    family.name(),
                    axis.values.join(", ")
                ))
            };
            query.asked[index].push(axis.position(value).ok_or_else(unknown)?);
        }
        // An id leaves out the added axes that are at their first value, and must still select only its own kernel.
        if query.asked.iter().zip(&family.axes).all(|(asked, axis)| axis.is_added || !asked.is_empty()) {
            query.asked.iter_mut().filter(|asked| asked.is_empty()).for_each(|asked| asked.push(0));
        }
        Ok(query)
    }

    /// Keeps only these targets, unless there are none. `None` if the query asks for others.
    pub fn on(mut self, targets: &[Target]) -> Option<Query> {
        let index = self.family.axis("target");
        let wanted = targets.iter().filter_map(|target| self.family.axes[index].position(&target.to_string()));
        let asked = &self.asked[index];
        let both: Vec<_> = wanted.filter(|value| asked.is_empty() || asked.contains(value)).collect();
        if !targets.is_empty() {
            self.asked[index] = Some(both).filter(|both| !both.is_empty())?;
        }
        Some(self)
    }

    pub fn matches(&self, kernel: &Kernel) -> bool {
        kernel.family().index == self.family.index
            && (self.asked.iter().zip(&self.family.axes).enumerate()).all(|(i, (asked, axis))| {
                let resolved = || match axis.name {
                    "target" => axis.position(&kernel.target().to_string()),
                    "ptx" if kernel.names_version() => axis.position(&kernel.version().to_string()),
                    _ => None,
                };
                asked.is_empty()
                    || asked.contains(&kernel.values[i])
                    || resolved().is_some_and(|value| asked.contains(&value))
            })
    }
}

/// Reads an id. Dimensions that it leaves out get their simplest value that fits.
impl FromStr for Kernel {
    type Err = QueryError;

    fn from_str(text: &str) -> Result<Kernel, QueryError> {
        match &Query::parse(text)?[..] {
            [query] if query.asked.iter().all(|asked| asked.len() <= 1) => query
                .repair(query.base(), &query.repairable(), 3)
                .ok_or_else(|| QueryError(format!("no kernel has all the values of `{text}`"))),
            _ => Err(QueryError(format!(
                "`{text}` selects several kernels; name one family and one value for each dimension"
            ))),
        }
    }
}
