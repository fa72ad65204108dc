/* What the gateway makes of a request that libmicrohttpd has parsed, and of a server's answer. */

#include "fuzz.h"

#include "../../src/gateway/answer.h"
#include "../../src/gateway/description.h"
#include "../../src/gateway/graphql.h"
#include "paddock/model/url.h"
#include "paddock/policy/judge.h"

#define KEY "the-real-key"

/* Lines in turn: the method, the target, and then each header's name and value. */
void fuzz_request(const struct buf *input)
{
	static const char listed[] = "[{\"standIn\": \"stand-in\", \"key\": \"" KEY "\"}]";
	SCOPED(http_request_free) struct http_request request = { 0 };
	scoped_strv struct strv lines = { 0 };
	struct error err;
	scoped_json json_object *keys = json_tokener_parse(listed);

	strv_split(&lines, buf_text(input), "\n");
	if (lines.count < 2)
		return;
	request.method = xstrdup(lines.items[0]);
	request.target = xstrdup(lines.items[1]);
	for (size_t i = 2; i + 1 < lines.count; i += 2) {
		strv_push(&request.names, lines.items[i]);
		strv_push(&request.values, lines.items[i + 1]);
	}
	if (vet_request(&request, "/v1", &err) != VERDICT_PASS)
		return;
	assert(!strpbrk(request.method, " \r") && !strpbrk(request.target, " \r"));
	assert(str_after(request.target, "/v1") && strchr("/?", request.target[3]));
	assert(!memmem(request.target, strcspn(request.target, "?"), "..", 2));
	assert(http_request_length(&request) >= -1);
	for (size_t i = 0; i < request.names.count; i++) {
		const char *name = request.names.items[i];
		scoped_free char *line = vet_header(name, request.values.items[i], keys);

		assert(!line || (!strchr(line, '\r') && !strpbrk(name, ": ")));
		assert(!line || !strstr(line, KEY) || strstr(buf_text(input), KEY) ||
		       strcasestr(name, "key") || strcasestr(name, "authorization"));
	}
}

/* In the body a newline only parts the pieces, so that a key may lie across them. */
void fuzz_answer(const struct buf *input)
{
	SCOPED(redactor_free) struct redactor redactor = { 0 };
	SCOPED(answer_clear) struct answer answer = { .redactor = &redactor };

	redactor_add(&redactor, KEY);
	for (size_t at = 0, length; at < input->length; at += length) {
		length = MIN(strcspn(input->data + at, "\n") + 1, input->length - at);
		if (answer.has_head)
			answer_add_body(&answer, input->data + at, length - 1);
		else
			answer_add_line(&answer, input->data + at, length);
	}
	answer_end_body(&answer);
	assert(!memmem(buf_text(&answer.body), answer.body.length, KEY, strlen(KEY)));
	assert(answer.names.count == answer.values.count);
	for (size_t i = 0; i < answer.names.count; i++) {
		const char *name = answer.names.items[i], *value = answer.values.items[i];

		assert(is_http_token(name) && !header_is_local(name) && !strstr(name, KEY));
		assert(!strpbrk(value, "\r\n") && !strstr(value, KEY));
	}
}

/* A method, a target, and then a body: all the way from vetting to what the keeper is told. */
void fuzz_judged(const struct buf *input)
{
	SCOPED(http_request_free) struct http_request request = { 0 };
	struct buf rest = fuzz_split(input, &request.method),
		   body = fuzz_split(&rest, &request.target);
	scoped_json json_object *told = json_object_new_object();
	scoped_buf struct buf sent = { 0 };
	scoped_buf struct buf judged = { 0 };

	strv_split(&request.names, "Host Content-Type Transfer-Encoding", " ");
	strv_split(&request.values, "a.test application/json chunked", " ");
	if (vet_request(&request, NULL, IGNORED) != VERDICT_PASS ||
	    settle_request(&request, "a.test", 443, IGNORED) != VERDICT_PASS)
		return;

	/* What is sent is what was judged, and neither can climb. */
	scoped_free char *path = xstrndup(request.target, strcspn(request.target, "?"));
	scoped_free char *closed = xasprintf("%s/", request.path);
	assert(!url_path_settle(path, &sent, &judged) && str_eq(sent.data, path) &&
	       str_eq(judged.data, request.path));
	assert(request.path[0] == '/' && !strstr(request.path, "//") && !strstr(closed, "/../") &&
	       !strstr(closed, "/./"));
	assert(!strpbrk(request.path, "?#\\ "));
	request_describe(&request, &body, !request_is_told(&request, &body), told);

	/* The pattern that a card offers for it is one that allows it. */
	scoped_subject struct subject subject = { 0 };
	scoped_rulebook struct rulebook grant = { 0 };
	json_set_string(told, "host", "a.test");
	json_set_int(told, "port", 443);
	subject_read(&subject, KIND_HTTP, "", told);
	request_kinds[KIND_HTTP]->mask(told);

	scoped_free char *pattern = subject_suggest(&subject, NULL);
	if (pattern && rulebook_allow(&grant, KIND_HTTP, pattern, "", IGNORED) == 0)
		assert(judge_pattern(&grant, &subject) || subject.operations.count > 0);
}

/* A query's text. With a mutation after it, it is never taken for a mere query. */
void fuzz_graphql(const struct buf *input)
{
	scoped_free char *text = xasprintf("%s\n{ a }\nmutation { planted }", buf_text(input));
	scoped_json json_object *request = json_tokener_parse(
		"{\"variables\": {\"owner\": \"acme\", \"q\": \"repo:acme/shop\"}}");
	scoped_strv struct strv operations = { 0 };
	scoped_buf struct buf body = { 0 };
	bool has_plain_names;

	json_set_string(request, "query", text);
	json_append(&body, request);
	if (graphql_describe(&body, &operations, &has_plain_names))
		assert(strv_contains(&operations, "mutation planted"));
}

/* An answer's body, for each sort of lead. */
void fuzz_leads(const struct buf *input)
{
	static const char *const sorts[] = { LEADS_OF_PYTHON, LEADS_OF_CARGO, LEADS_OF_FORGE };
	const struct answer answer = { .status = 200, .body = *input };

	for (size_t i = 0; i < ARRAY_LEN(sorts); i++) {
		scoped_json json_object *leads = json_object_new_object();

		answer_list_leads(&answer, sorts[i], leads);
		assert(json_count(json_get(leads, "files", json_type_array)) <= 8);
	}
}
