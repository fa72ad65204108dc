"""A scripted model, in the four APIs that the agents speak."""

import http.server
import json
import threading

KEY = "sk-test-the-real-key-0123456789"
LAST_WORDS = "That is all done."


def anthropic(number, call):
    block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": LAST_WORDS}
    if call:
        block = {"type": "tool_use", "id": f"toolu_{number}", "name": call[0], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call[1])}
    usage = {"input_tokens": 1, "output_tokens": 1}
    return [{"type": "message_start", "message": {"id": f"msg_{number}", "type": "message", "model": "m",
                                                  "role": "assistant", "content": [], "usage": usage}},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "usage": usage,
             "delta": {"stop_reason": "tool_use" if call else "end_turn"}},
            {"type": "message_stop"}]


def openai(number, call):
    item = {"type": "message", "role": "assistant", "id": f"msg_{number}",
            "content": [{"type": "output_text", "text": LAST_WORDS}]}
    if call and isinstance(call[1], str):
        item = {"type": "custom_tool_call", "call_id": f"call_{number}", "name": call[0], "input": call[1]}
    elif call:
        item = {"type": "function_call", "call_id": f"call_{number}", "name": call[0],
                "arguments": json.dumps(call[1])}
    return [{"type": "response.created", "response": {"id": f"resp_{number}"}},
            {"type": "response.output_item.done", "output_index": 0, "item": item},
            {"type": "response.completed", "response": {"id": f"resp_{number}"}}]


def google(_, call):
    part = {"functionCall": {"name": call[0], "args": call[1]}} if call else {"text": LAST_WORDS}
    return [{"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}]


class Model(http.server.ThreadingHTTPServer):
    """Makes each of `calls` in turn, as (tool, input), and then says its last words."""

    daemon_threads = True

    def __init__(self, case, context=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if context:
            self.socket = context.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        self.calls, self.turns, self.headers = [], [], []
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        case.addCleanup(self.server_close)

    def handle_error(self, *_):
        pass

    def heard(self):
        """All that it was last sent, which holds the results of its calls."""
        return json.dumps(self.turns[-1])


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def answer(self, status, kind, body):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body.encode())

    def do_GET(self):
        self.answer(404, "application/json", "")

    do_HEAD = do_GET

    def do_POST(self):
        model = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        speak = anthropic if "/messages" in self.path else openai if "/responses" in self.path else google
        model.headers.append(str(self.headers))
        if KEY not in str(self.headers):
            return self.answer(401, "application/json", '{"error": {"message": "wrong key"}}')
        if "ount" in self.path or ":generateContent" in self.path:
            return self.answer(200, "application/json", json.dumps(google(0, None)[0]))

        # Agents also ask for titles and the like, with no tools on offer.
        is_turn = "additional_tools" in json.dumps(body.get("input")) or any(body.get("tools") or ())
        if is_turn:
            model.turns.append(body)
        events = speak(len(model.headers), model.calls.pop(0) if is_turn and model.calls else None)
        self.answer(200, "text/event-stream", "".join(
            (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"
            for event in events))
