"""The routes that give what a job has made: its records and files, a page at a time or as downloads."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import anyio
import orjson
from fastapi import Depends, Request, Response
from fastapi.responses import FileResponse, StreamingResponse
from pydantic import Field

from ripper.errors import Fault, InputError, RipperError
from ripper.export.records import WRITERS, check_installed, write_atomically
from ripper.schemacheck import shown
from ripper.server.jobs import outputs
from ripper.server.jobs.archive import file_chunks, safe_name, zip_chunks
from ripper.server.jobs.queue import JobQueue
from ripper.server.jobs.tables import ResultTables, Tables, scraper_tables
from ripper.server.responses import HttpError, invalid_request, reply
from ripper.server.routes.dependencies import KEEP_JOB, QueueDep
from ripper.server.routes.jobs import Cursor, Limit, Next, find_job, job_folder
from ripper.server.routes.models import Part, Reply
from ripper.server.routes.router import Router, content

router = Router(KEEP_JOB)

_T = TypeVar("_T")
_DOWNLOAD = "application/octet-stream"
_ZIP = "application/zip"


class Records(Reply):
    records: list[Any]
    next: Next


class File(Part):
    path: str
    bytes: int


class Files(Reply):
    files: list[File]
    next: Next


class TableSize(Part):
    name: str
    count: int = Field(description="How many records it has.")


class FileTotals(Part):
    count: int
    bytes: int


class Outputs(Reply):
    tables: list[TableSize]
    files: FileTotals


class Fields(Reply):
    fields: list[str]


@router.get("/jobs/{id}/outputs")
async def count_outputs(id: str, queue: QueueDep) -> Outputs:
    """How much a job has made so far: a table for each kind of record, and its files."""
    out = job_folder(queue, id)

    def count(tables: Tables) -> Outputs:
        sizes = [TableSize(name=name, count=tables.count(name)) for name in tables.names()]
        return Outputs(tables=sizes, files=FileTotals(**outputs.file_totals(out)))

    return await _with_tables(queue, id, count)


@router.get("/jobs/{id}/rows", response_model=Records)
async def list_rows(
    id: str, queue: QueueDep, name: str | None = None, offset: Cursor = 0, limit: Limit = 100
) -> Response:
    """The records of one table, from any position. Pass `next` as `offset` for more."""

    def read(tables: Tables) -> outputs.Page:
        return outputs.page_of(enumerate(tables.lines(_choose(tables, name), offset), offset + 1), limit)

    return _records(await _with_tables(queue, id, read))


@router.get("/jobs/{id}/fields")
async def list_fields(id: str, queue: QueueDep, name: str | None = None) -> Fields:
    """Every field that any record of one table has, in the order first seen."""
    columns = await _with_tables(queue, id, lambda tables: tables.for_export(_choose(tables, name)).columns)
    return Fields(fields=[column.name for column in columns])


def _temporary_file() -> Iterator[Path]:
    """FastAPI ends this once the reply is sent, or the client has hung up."""
    with tempfile.TemporaryDirectory(prefix="ripper-") as folder:
        yield Path(folder, "export")


@router.get("/jobs/{id}/export", response_class=Response, responses=content(_DOWNLOAD))
async def export_table(
    id: str,
    queue: QueueDep,
    path: Annotated[Path, Depends(_temporary_file)],
    format: Literal["csv", "jsonl", "xlsx", "json"],
    name: str | None = None,
) -> Response:
    """All the records of one table, as a file to download. `xlsx` needs the `export` extra."""

    def write(tables: Tables) -> str:
        chosen = _choose(tables, name)
        try:
            check_installed(format)
        except InputError as error:
            raise HttpError(503, f"The server cannot write this: {error}") from None
        try:
            write_atomically(WRITERS[format], tables.for_export(chosen), path)
        except InputError:  # such as too many columns for Excel, which is a 422
            raise
        except RipperError as error:
            raise HttpError(503, str(error)) from None
        return safe_name(f"{chosen}.{format}")

    return FileResponse(path, media_type=_DOWNLOAD, filename=await _with_tables(queue, id, write))


@router.get("/jobs/{id}/archive", response_class=Response, responses=content(_ZIP))
async def get_archive(id: str, queue: QueueDep) -> Response:
    """All the files that a job wrote, as one zip archive."""
    chunks = zip_chunks(job_folder(queue, id))
    headers = {"Content-Disposition": f'attachment; filename="{id}.zip"'}
    return StreamingResponse(chunks, media_type=_ZIP, headers=headers)


@router.get("/jobs/{id}/records", response_model=Records)
async def list_records(
    id: str, queue: QueueDep, name: str | None = None, after: Cursor = 0, limit: Limit = 100
) -> Response:
    """A scraper's records so far, in the order written. Pass `next` as `after` for more."""
    read = partial(outputs.page_of_records, job_folder(queue, id), name=name, after=after, limit=limit)
    return _records(await anyio.to_thread.run_sync(read))


@router.get("/jobs/{id}/files")
async def list_files(id: str, queue: QueueDep, offset: Cursor = 0, limit: Limit = 100) -> Files:
    """The files that a job wrote, top folder first. Pass `next` as `offset` for more."""
    out = job_folder(queue, id)
    files, following = await anyio.to_thread.run_sync(
        lambda: outputs.page_of_files(out, offset=offset, limit=limit)
    )
    return Files(files=[File(**each) for each in files], next=following)


@router.get("/jobs/{id}/files/{path:path}", response_class=Response, responses=content(_DOWNLOAD))
async def get_file(id: str, path: str, queue: QueueDep, request: Request) -> Response:
    """One of those files, such as `records.jsonl`, as a download."""
    file = outputs.output_file(job_folder(queue, id), path)
    if file is None:
        raise HttpError(404, f"The job has no file {shown(path)}.")
    response = FileResponse(file, media_type=_DOWNLOAD, filename=file.name)
    if find_job(queue, id).has_ended or "range" in request.headers:
        return response
    # A FileResponse reads on past the length that it has declared, which breaks the connection.
    return StreamingResponse(file_chunks(file), headers=response.headers)


async def _with_tables(queue: JobQueue, id: str, work: Callable[[Tables], _T]) -> _T:
    """Do `work` on the job's tables in a thread, since it may read every record."""
    job = find_job(queue, id)
    is_scraper = job.spec.kind == "scraper"
    out, result = queue.store.out(job.id), None if is_scraper else queue.report(job).result

    def run() -> _T:
        with scraper_tables(out) if is_scraper else nullcontext(ResultTables(result)) as tables:
            return work(tables)

    return await anyio.to_thread.run_sync(run)


def _choose(tables: Tables, name: str | None) -> str:
    """Return the table that a request means. It need not name the only one."""
    names = tables.names()
    if not names:
        raise HttpError(404, "The job has no records.")
    if name is None and len(names) == 1:
        return names[0]
    if name is not None and name in names:
        return name
    cure = f"Give one of: {', '.join(map(shown, names))}."
    if name is None:
        raise invalid_request(Fault("the job has several kinds of record.", cure, "name"))
    raise HttpError(404, f"The job has no records named {shown(name)}. {cure}")


def _records(page: outputs.Page) -> Response:
    return reply(records=[*map(orjson.Fragment, page.lines)], next=page.next)
