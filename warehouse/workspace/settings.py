"""The models of `interloci.yaml`, the settings that apply to a whole workspace."""

import re
from typing import Annotated, Literal
from urllib.parse import urlsplit
from zoneinfo import available_timezones

from pydantic import AfterValidator, Field, field_validator, model_validator

from warehouse.common.yaml_files import ConfigModel, suggest_closest_name
from warehouse.workspace.viewers import AllowList

LOOPBACK = "127.0.0.1"
SECRET_VARIABLE = "INTERLOCI_CLIENT_SECRET"  # The environment variable of the OIDC client secret.


class ClusterSettings(ConfigModel):
    """`compute.cluster`: Dask workers that a batch scheduler runs.

    Options that are not listed here come from dask-jobqueue's configuration.

    Attributes:
        kind: The batch scheduler.
        jobs: The number of jobs to submit.
        cores: The number of cores per job.
        memory: The memory per job, with its unit.
        disk: For HTCondor, the scratch space per job, with its unit.
        queue: The queue to submit to.
        walltime: The time limit per job.
        interface: The network interface between the nodes.
    """

    kind: Literal["slurm", "pbs", "sge", "lsf", "oar", "moab", "htcondor"]
    jobs: int = Field(ge=1, le=10_000)
    cores: int = Field(ge=1)
    memory: str
    disk: str | None = None
    queue: str | None = None
    walltime: str | None = None
    interface: str | None = None

    @model_validator(mode="after")
    def _validate_scheduler_options(self) -> "ClusterSettings":
        if self.kind != "htcondor" and self.disk:
            raise ValueError("Only `kind: htcondor` takes `disk`")
        if self.kind == "htcondor" and (self.queue or self.walltime):
            raise ValueError("`kind: htcondor` takes neither `queue` nor `walltime`")
        return self


class ComputeSettings(ConfigModel):
    """`compute`: where analyses run.

    Attributes:
        threads: The number of local threads, or None for one per available core.
        device: What uses a GPU. `networks` is the neural networks alone, if there is a GPU.
        dask: The address of an existing Dask scheduler.
        cluster: A batch scheduler on which to start Dask workers.
        wait_seconds: The timeout for a worker to connect, whenever there is none.
    """

    threads: Annotated[int, Field(ge=1)] | None = None
    device: Literal["networks", "auto", "cpu", "cuda"] = "networks"
    dask: str | None = None
    cluster: ClusterSettings | None = None
    wait_seconds: float = Field(default=3600, gt=0)

    @property
    def thread_count(self) -> int:
        """The value of `threads`, or else the number of available cores."""
        # Imported lazily because importing NumPy would slow down `interloci sql`.
        from compute.core.chunks import count_available_cores

        return self.threads or count_available_cores()

    @model_validator(mode="after")
    def _validate_single_cluster(self) -> "ComputeSettings":
        if self.dask and self.cluster:
            raise ValueError("Set either `dask` or `cluster`, not both")
        return self


class ConsoleLimits(ConfigModel):
    """`console`: the limits on each query in the dashboard's SQL console.

    Attributes:
        seconds: The timeout.
        memory_mb: DuckDB's memory limit, in MiB.
        rows: The maximum number of rows returned.
    """

    seconds: float = Field(default=10, gt=0)
    memory_mb: int = Field(default=1024, ge=128)
    rows: int = Field(default=100_000, ge=1)


class CrossStudySettings(ConfigModel):
    """`across`: the cross-study comparisons.

    Attributes:
        associations: Whether to meta-analyse the associations of traits that several studies have.
        posteriors: The number of interactions per study that get a hierarchical model.
    """

    associations: bool = True
    posteriors: int = Field(default=20, ge=0, le=500)


def _is_loopback(host: str | None) -> bool:
    return host in (LOOPBACK, "localhost", "::1")


def _validate_https_url(url: str) -> str:
    """Return `url` if it uses HTTPS, or plain HTTP to a loopback host."""
    components = urlsplit(url)
    allowed_schemes = ("https", "http") if _is_loopback(components.hostname) else ("https",)
    if not components.hostname or components.scheme not in allowed_schemes:
        raise ValueError("Give a URL that starts with https://")
    return url


class SignInSettings(ConfigModel):
    """`dashboard.sign_in`: authentication with OpenID Connect (OIDC).

    Attributes:
        issuer: The identity provider's URL.
        client_id: The dashboard's client ID at that provider.
        allow: The allow-list. An entry is an email address, or `@` and a whole domain.
        unverified_emails: Whether to accept a provider that never marks addresses as verified.
    """

    issuer: Annotated[str, AfterValidator(_validate_https_url)]
    client_id: str
    allow: AllowList = Field(min_length=1)
    unverified_emails: bool = False


class DashboardSettings(ConfigModel):
    """`dashboard`: how the dashboard is served.

    Attributes:
        address: The address to listen on.
        url: The origin at which remote users reach the dashboard.
        public: Whether to serve other hosts without authentication.
        sign_in: The authentication settings.
    """

    address: str = LOOPBACK
    url: str | None = None
    public: bool = False
    sign_in: SignInSettings | None = None

    @field_validator("url")
    @classmethod
    def _validate_origin(cls, url: str | None) -> str | None:
        if url is None:
            return None
        if not re.fullmatch(r"https?://[^/?#@\s]+/?", url):
            raise ValueError("Give a URL with no path, such as https://results.example.org")
        return url.rstrip("/")

    @model_validator(mode="after")
    def _validate_sign_in(self) -> "DashboardSettings":
        if self.sign_in:
            if self.public or not self.url:
                raise ValueError("`sign_in` needs a `url`, and cannot be combined with `public`")
            _validate_https_url(self.url)
        return self

    @property
    def is_shared(self) -> bool:
        """Whether other hosts can reach the dashboard, directly or through a proxy."""
        if not _is_loopback(self.address):
            return True
        return self.url is not None and not _is_loopback(urlsplit(self.url).hostname)

    @property
    def is_local(self) -> bool:
        """Whether the dashboard serves only this computer, with neither `sign_in` nor `public`."""
        return not (self.is_shared or self.sign_in or self.public)


class WorkspaceSettings(ConfigModel):
    """The top level of `interloci.yaml`.

    Attributes:
        schedule: A cron expression for the scheduled refresh, or `off`.
        timezone: The schedule's time zone, or None for the local one.
        watch: Whether to refresh a study when its files change.
        private: The directory of individual-level data, or None for `store/private`.
        group: The name or ID of the Unix group that may read the results, or None for no group.
        keep_snapshots_hours: How long a superseded snapshot stays readable.
        keep_removed_days: How long results that a study file no longer asks for stay reusable.
        keep_history_days: How long Dagster's history keeps a run.
        compute: Where analyses run.
        across: The cross-study comparisons.
        dashboard: How the dashboard is served.
        console: The limits of the SQL console.
    """

    schedule: str = "0 2 * * *"
    timezone: str | None = None
    watch: bool = True
    private: str | None = None
    group: str | None = None
    keep_snapshots_hours: float = Field(default=24, ge=0, le=1e5)
    keep_removed_days: float = Field(default=30, ge=0, le=1e4)
    keep_history_days: float = Field(default=30, ge=0, le=1e4)
    compute: ComputeSettings = ComputeSettings()
    across: CrossStudySettings = CrossStudySettings()
    dashboard: DashboardSettings = DashboardSettings()
    console: ConsoleLimits = ConsoleLimits()

    @field_validator("timezone")
    @classmethod
    def _validate_timezone(cls, name: str | None) -> str | None:
        if name is None:
            return None
        timezones = available_timezones()
        if name not in timezones:
            suggestion = suggest_closest_name(name, list(timezones))
            raise ValueError(
                f"`{name}` is not a time zone. Give a name such as Europe/Paris.{suggestion}"
            )
        return name
