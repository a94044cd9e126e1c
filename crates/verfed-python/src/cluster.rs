//! What `verfed.spark` needs: the driver's way to call it, and the executors' work on one bucket.
//!
//! Hashed ids cross as 16 bytes each, end to end, and marks as a byte each.

use pyo3::call::PyCallArgs;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyBytes;
use verfed::internal::{self, Buckets, Cluster, Counts, IdStatistics, Keys, Turn, WorkerSetup};
use verfed::{Error, Fault};

use crate::convert::{self, InputError, JobSource, raised};

const OTHER_RELEASE: &str = "the executors have another release of Verfed than the driver";

/// The driver's side of a cluster, which is a `verfed.spark._Cluster`.
pub struct Spark(pub Py<PyAny>);

/// Returns a party's key columns, and also the job's text, since the executors cannot read its file.
#[pyfunction]
pub fn key_columns(job: JobSource, party: &str) -> PyResult<(Vec<String>, String)> {
    let job = convert::job(job)?;
    Ok((internal::key_columns(&job, party).map_err(raised)?, internal::job_text(&job).into()))
}

/// Returns each row's hashed id, whether it has one, and its consent; and the statistics of all the ids.
#[pyfunction]
pub fn keys(job: String, party: &str, table: Bound<PyAny>) -> PyResult<[Vec<u8>; 4]> {
    let job = internal::parse_job("job".as_ref(), job).map_err(raised)?;
    let ([mut ids, mut present, mut consents], mut total) =
        (<[Vec<u8>; 3]>::default(), IdStatistics::default());
    for batch in convert::batches(&table)?.1 {
        let Keys { rows, id_statistics } = internal::keys(&job, party, batch).map_err(raised)?;
        total.add(&id_statistics);
        for (id, consent) in rows {
            ids.extend(id.unwrap_or_default());
            present.push(id.is_some().into());
            consents.push(consent.into());
        }
    }
    Ok([ids, present, consents, postcard::to_stdvec(&total).expect("statistics are plain data")])
}

/// Returns the bucket of each id.
#[pyfunction]
pub fn buckets_of(ids: &[u8], buckets: usize) -> Vec<usize> {
    ids.as_chunks().0.iter().map(|id| internal::bucket_of(id, buckets)).collect()
}

/// Takes a bucket's turn. Returns what it has sent so far, and its common ids once it is finished.
#[pyfunction]
pub fn turn(
    py: Python,
    setup: &[u8],
    bucket: usize,
    ids: &[u8],
    received: &[u8],
) -> PyResult<(Vec<u8>, Option<Vec<u8>>)> {
    let (setup, ids) = (read_setup(setup)?, ids.as_chunks().0);
    let Turn { sent, common } = py.detach(|| setup.turn(bucket, ids, received.into())).map_err(raised)?;
    let picked = |common: Vec<bool>| {
        ids.iter().zip(common).filter(|(_, common)| *common).flat_map(|(id, _)| *id).collect()
    };
    Ok((sent, common.map(picked)))
}

/// Returns each common id's rank in 16 bytes, and its pseudonym in 32.
#[pyfunction]
pub fn names(setup: &[u8], ids: &[u8]) -> PyResult<(Vec<u8>, Vec<u8>)> {
    let naming = read_setup(setup)?.plan.naming();
    let ranks: Vec<_> = ids.as_chunks().0.iter().map(|id| naming.rank(id)).collect();
    Ok((
        ranks.iter().flat_map(|rank| rank.to_be_bytes()).collect(),
        ranks.iter().flat_map(|&rank| naming.pseudonym(rank)).collect(),
    ))
}

impl Spark {
    fn call<T>(&self, method: &str, arguments: impl for<'py> PyCallArgs<'py>) -> Result<T, Error>
    where
        T: for<'a, 'py> FromPyObject<'a, 'py>,
    {
        Python::attach(|py| {
            let result = self
                .0
                .call_method1(py, method, arguments)
                .and_then(|result| result.extract(py).map_err(Into::into));
            result.map_err(|error| Error::new(Fault::Own, error.value(py).to_string()))
        })
    }
}

impl Buckets for Spark {
    fn begin_turn(&mut self) -> Result<(), Error> {
        self.call::<Py<PyAny>>("begin_turn", ()).map(drop)
    }

    fn sent(&mut self, bucket: usize) -> Result<(Vec<u8>, bool), Error> {
        let (sent, finished): (Py<PyBytes>, _) = self.call("sent", (bucket,))?;
        Ok((Python::attach(|py| sent.as_bytes(py).into()), finished))
    }

    fn deliver(&mut self, bucket: usize, bytes: &[u8]) -> Result<(), Error> {
        self.call::<Py<PyAny>>("deliver", (bucket, bytes)).map(drop)
    }
}

impl Cluster for Spark {
    fn count(&mut self) -> Result<Counts, Error> {
        let (rows, with_id, distinct, members, batches): (_, _, _, _, Vec<PyBackedBytes>) =
            self.call("count", ())?;
        let mut id_statistics = IdStatistics::default();
        for bytes in batches {
            id_statistics
                .add(&postcard::from_bytes(&bytes).map_err(|_| Error::new(Fault::Own, OTHER_RELEASE))?);
        }
        Ok(Counts { rows, with_id, distinct, members, id_statistics })
    }

    fn scatter(&mut self, setup: &WorkerSetup) -> Result<(), Error> {
        let bytes = postcard::to_stdvec(setup).expect("a worker's setup is plain data");
        self.call::<Py<PyAny>>("scatter", (bytes, setup.plan.buckets)).map(drop)
    }

    fn save(&mut self) -> Result<usize, Error> {
        self.call("save", ())
    }
}

fn read_setup(bytes: &[u8]) -> PyResult<WorkerSetup> {
    postcard::from_bytes(bytes).map_err(|_| InputError::new_err(OTHER_RELEASE))
}
