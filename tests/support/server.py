"""A loopback model server that speaks OpenAI's and Anthropic's protocols, batches included."""

import asyncio
import base64
import json
import threading
import time
from dataclasses import dataclass

from aiohttp import web

from support.gauges import right_answer


@dataclass
class Seen:
    path: str
    headers: dict
    body: dict
    photo: bytes
    turns: list
    time: float
    answered: bool = False


def error(status, message="broken", headers=None, **fields):
    return web.json_response(
        {"error": {"message": message, **fields}}, status=status, headers=headers
    )


DROP = object()  # as a fault: close the connection without a response


class ModelServer:
    """Set `answer`, `fault` and `delay` to functions of a `Seen`; `edit` changes a reply's JSON."""

    def __init__(self):
        self.seen = []
        self.answer = lambda seen: right_answer(seen.photo)
        self.fault = lambda seen: None
        self.delay = lambda seen: 0
        self.edit = lambda reply: None
        self.tokens = (1000, 100)
        self.in_flight = self.most_in_flight = 0
        self.batches = {}
        self.batches_finish = True
        self.after_submit = lambda: None  # may return a fault, though the batch was made
        self.batch_fault = lambda path: None
        self.cancel_after = None  # this many requests of a batch
        self._files = {}

    def __enter__(self):
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()
        return self

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self._stop(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()

    def model(self, name="m"):
        return f"endpoint:{name}@{self.url}/v1"

    @property
    def answered(self):
        return [seen for seen in self.seen if seen.answered]

    async def _start(self):
        @web.middleware
        async def batch_faults(request, handler):
            fault = None if handler == self._call else self.batch_fault(request.path)
            return await handler(request) if fault is None else fault

        app = web.Application(client_max_size=2**30, middlewares=[batch_faults])
        app.add_routes(
            [
                web.post("/v1/chat/completions", self._call),
                web.post("/v1/messages", self._call),
                web.post("/v1/files", self._upload),
                web.get("/v1/files/{id}/content", self._download),
                *(web.post(path, self._submit) for path in ("/v1/batches", "/v1/messages/batches")),
                *(web.get(path, self._list) for path in ("/v1/batches", "/v1/messages/batches")),
                web.get("/v1/batches/{id}", self._status),
                web.get("/v1/messages/batches/{id}", self._status),
            ]
        )
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=1024).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"

    async def _stop(self):
        await self._runner.cleanup()
        abandoned = asyncio.all_tasks() - {asyncio.current_task()}
        for task in abandoned:
            task.cancel()
        await asyncio.gather(*abandoned, return_exceptions=True)

    def _see(self, path, headers, body):
        image, text = body["messages"][0]["content"]
        data = image["source"]["data"] if "source" in image else image["image_url"]["url"][23:]
        turns = [text["text"], *(message["content"] for message in body["messages"][1:])]
        seen = Seen(path, dict(headers), body, base64.b64decode(data), turns, time.monotonic())
        self.seen.append(seen)
        return seen

    async def _call(self, request):
        seen = self._see(request.path, request.headers, await request.json())
        if (fault := self.fault(seen)) is not None:
            return self._send(fault, request)
        self.in_flight += 1
        self.most_in_flight = max(self.most_in_flight, self.in_flight)
        try:
            await asyncio.sleep(self.delay(seen))
        finally:
            self.in_flight -= 1
        return web.json_response(self._reply(seen))

    def _send(self, fault, request):
        if fault is DROP:
            request.transport.close()
            return web.Response()
        return fault

    def _reply(self, seen):
        seen.answered = True
        text, (asked, answered) = self.answer(seen), self.tokens
        reply = {"id": "r", "model": f"{seen.body['model']}-2027"}
        if "messages" in seen.path:
            reply |= {"type": "message", "role": "assistant", "stop_reason": "end_turn"}
            reply["content"] = [{"type": "text", "text": text}]
            reply["usage"] = {"input_tokens": asked, "output_tokens": answered}
        else:
            reply["choices"] = [{"finish_reason": "stop", "message": {"content": text}}]
            reply["usage"] = {"prompt_tokens": asked, "completion_tokens": answered}
        self.edit(reply)
        return reply

    async def _upload(self, request):
        id = f"file-{len(self._files)}"
        self._files[id] = (await request.post())["file"].file.read()
        return web.json_response({"id": id})

    async def _download(self, request):
        return web.Response(body=self._files[request.match_info["id"]])

    async def _submit(self, request):
        body, id = await request.json(), f"batch-{len(self.batches)}"
        entries = body.get("requests") or [
            json.loads(line) for line in self._files[body["input_file_id"]].splitlines()
        ]
        rows = [self._batch_row(request.path, entry) for entry in reversed(entries)]
        if self.cancel_after:
            cancelled = {"result": {"type": "canceled"}, "error": {"code": "batch_cancelled"}}
            rows[self.cancel_after :] = [
                {"custom_id": row["custom_id"], **cancelled} for row in rows[self.cancel_after :]
            ]
        failed = [row for row in rows if row.get("response", {}).get("status_code", 200) != 200]
        for name, part in (("out", [r for r in rows if r not in failed]), ("errors", failed)):
            self._files[f"{id}-{name}"] = "".join(json.dumps(row) + "\n" for row in part).encode()
        self.batches[id] = len(rows)
        if (fault := self.after_submit()) is not None:
            return self._send(fault, request)
        return web.json_response(self._batch(request.path, id))

    def _batch_row(self, path, entry):
        seen = self._see(path, {}, entry.get("params") or entry["body"])
        fault = self.fault(seen)
        body = self._reply(seen) if fault is None else json.loads(fault.text)
        if "params" not in entry:
            outcome = {
                "response": {"status_code": 200 if fault is None else fault.status, "body": body}
            }
        elif fault is None:
            outcome = {"result": {"type": "succeeded", "message": body}}
        else:
            outcome = {"result": {"type": "errored", "error": {"type": "error", **body}}}
        return {"custom_id": entry["custom_id"], **outcome}

    def _batch(self, path, id):
        done, size = self.batches_finish, self.batches[id]
        if "messages" in path:
            return {
                "id": id,
                "created_at": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
                "processing_status": "ended" if done else "in_progress",
                "request_counts": {"processing": size},
                "results_url": f"{self.url}/v1/files/{id}-out/content",
            }
        return {
            "id": id,
            "created_at": int(time.time()),
            "status": ("cancelled" if self.cancel_after else "completed")
            if done
            else "in_progress",
            "request_counts": {"total": size},
            "output_file_id": f"{id}-out",
            "error_file_id": f"{id}-errors",
        }

    async def _status(self, request):
        return web.json_response(self._batch(request.path, request.match_info["id"]))

    async def _list(self, request):
        batches = [self._batch(request.path, id) for id in reversed(self.batches)]
        return web.json_response({"data": batches, "has_more": False})
