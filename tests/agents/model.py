"""A scripted model, in the four APIs that the agents speak."""

import collections
import http.server
import json
import select
import threading
import time

KEY = "sk-test-the-real-key-0123456789"
LAST_WORDS = "That is all done."

Usage = collections.namedtuple("Usage", "fresh cached out")


class Fail:
    """A step that answers with an error, and stays until it is taken out of the script."""

    def __init__(self, status, message, headers=()):
        self.status, self.message, self.headers = status, message, dict(headers)
        self.first_at = None

    def body(self):
        kind = {400: "invalid_request_error", 401: "authentication_error", 429: "rate_limit_error"}
        return json.dumps({"type": "error", "error": {
            "type": kind.get(self.status, "api_error"), "code": self.status, "message": self.message}})


class Drop:
    """A step at which the server hangs up."""


class Hang:
    """A step that gives no answer until it is released, or the client leaves."""

    def __init__(self):
        self.reached, self.released = threading.Event(), threading.Event()

    def hold(self, connection):
        self.reached_at = time.time()
        self.reached.set()
        deadline = time.monotonic() + 300
        while time.monotonic() < deadline and not select.select([connection], [], [], 0)[0]:
            if self.released.wait(0.02):
                return True
        return False


def anthropic(number, step, used, model):
    block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": step}
    is_call = isinstance(step, tuple)
    if is_call:
        block = {"type": "tool_use", "id": f"toolu_{number}", "name": step[0], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(step[1])}
    usage = {"input_tokens": used.fresh, "cache_read_input_tokens": used.cached, "output_tokens": 1}
    return [{"type": "message_start", "message": {"id": f"msg_{number}", "type": "message", "model": model,
                                                  "role": "assistant", "content": [], "usage": usage}},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "usage": {"output_tokens": used.out},
             "delta": {"stop_reason": "tool_use" if is_call else "end_turn"}},
            {"type": "message_stop"}]


def openai(number, step, used, _):
    if isinstance(step, str):
        item = {"type": "message", "role": "assistant", "id": f"msg_{number}",
                "content": [{"type": "output_text", "text": step}]}
    elif isinstance(step[1], str):
        item = {"type": "custom_tool_call", "call_id": f"call_{number}", "name": step[0], "input": step[1]}
    else:
        item = {"type": "function_call", "call_id": f"call_{number}", "name": step[0],
                "arguments": json.dumps(step[1])}
    usage = {"input_tokens": used.fresh + used.cached, "input_tokens_details": {"cached_tokens": used.cached},
             "output_tokens": used.out, "output_tokens_details": {"reasoning_tokens": 0},
             "total_tokens": sum(used)}
    return [{"type": "response.created", "response": {"id": f"resp_{number}"}},
            {"type": "response.output_item.added", "output_index": 0, "item": item},
            {"type": "response.output_item.done", "output_index": 0, "item": item},
            {"type": "response.completed",
             "response": {"id": f"resp_{number}", "usage": usage, "output": [item], "status": "completed"}}]


def chat(number, step, used, model):
    delta = {"content": step} if isinstance(step, str) else {"tool_calls": [
        {"index": 0, "id": f"call_{number}", "type": "function",
         "function": {"name": step[0], "arguments": json.dumps(step[1])}}]}
    usage = {"prompt_tokens": used.fresh + used.cached, "completion_tokens": used.out,
             "total_tokens": sum(used),
             "prompt_tokens_details": {"cached_tokens": used.cached}}
    chunk = {"id": f"chat_{number}", "object": "chat.completion.chunk", "created": 1, "model": model}
    ending = "stop" if isinstance(step, str) else "tool_calls"
    return [chunk | {"choices": [{"index": 0, "delta": delta | {"role": "assistant"}}]},
            chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": ending}], "usage": usage}]


def google(_, step, used, __):
    part = {"text": step} if isinstance(step, str) else {"functionCall": {"name": step[0], "args": step[1]}}
    return [{"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
             "usageMetadata": {"promptTokenCount": used.fresh + used.cached, "totalTokenCount": sum(used),
                               "cachedContentTokenCount": used.cached, "candidatesTokenCount": used.out}}]


def stream(events):
    return "".join((f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"
                   for event in events)


APIS = {"/messages": anthropic, "/responses": openai, "/chat/completions": chat}


class Model(http.server.ThreadingHTTPServer):
    """Takes each of `calls` in turn: (tool, input), a text to say, a Fail or a Hang.

    With none left, it says its last words.
    """

    daemon_threads = True

    def __init__(self, case, context=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if context:
            self.socket = context.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        self.calls, self.turns, self.headers = [], [], []
        self.used, self.used_aside = [], []  # by each answer in a conversation, and by each other
        self.answered_at = 0
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        case.addCleanup(self.server_close)

    def handle_error(self, *_):
        pass

    def heard(self):
        """All that it was last sent, which holds the results of its calls."""
        return json.dumps(self.turns[-1])

    def next_step(self):
        if self.calls and isinstance(self.calls[0], Fail):
            return self.calls[0]
        return self.calls.pop(0) if self.calls else LAST_WORDS


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def answer(self, status, kind, body, headers=()):
        self.send_response(status)
        for name, value in {"Content-Type": kind, "Content-Length": len(body), **dict(headers)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body.encode())

    def do_GET(self):
        self.answer(404, "application/json", "")

    do_HEAD = do_GET

    def do_POST(self):
        model = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        speak = next((speak for mark, speak in APIS.items() if mark in self.path), google)
        model.headers.append(str(self.headers))
        number = len(model.headers)
        if KEY not in str(self.headers):
            return self.answer(401, "application/json", '{"error": {"message": "wrong key"}}')
        if "ount" in self.path or ":generateContent" in self.path:
            return self.answer(200, "application/json",
                               json.dumps(google(0, LAST_WORDS, Usage(0, 0, 0), "")[0]))
        # Agents also ask for titles and the like, with no tools on offer or with a form to fill in.
        has_tools = "additional_tools" in json.dumps(body.get("input")) or any(body.get("tools") or ())
        is_turn = has_tools and "format" not in body.get("text", {})
        if is_turn:
            model.turns.append(body)
        step = model.next_step() if is_turn else LAST_WORDS
        if isinstance(step, Drop):
            self.close_connection = True
            return
        if isinstance(step, Hang):
            if not step.hold(self.connection):
                self.close_connection = True
                return
            step = model.next_step()
        if is_turn:
            model.answered_at = time.time()
        if isinstance(step, Fail):
            step.first_at = step.first_at or time.time()
            return self.answer(step.status, "application/json", step.body(), step.headers)
        used = Usage(1000 + number, 300 + number, 20 + number)
        (model.used if is_turn else model.used_aside).append(used)
        ending = "data: [DONE]\n\n" if speak is chat else ""
        self.answer(200, "text/event-stream", stream(speak(number, step, used, body.get("model"))) + ending)
