/* Finds the rules that match a subject, as a whole and command by command, and weighs them. */
#include "paddock/policy/judge.h"

#include "paddock/base/path.h"
#include "paddock/base/text.h"
#include "paddock/kinds/shell.h"

#define CITED_REGEX_MAX 30

/* A rule of each sort that matches, the first with a reason if any has; or NULL. */
struct matches {
	const struct rule *deny, *ask, *untrusted_ask, *allow;
	const struct rule *forward, *fallback;
	bool names_address;  /* a trusted rule to allow or ask spells out the address */
	const char *special; /* as the candidate has it */
	bool is_loopback;
};

/* In shell text nobody has looked at the file, so "./ls" must not pass for ls. */
static bool hides_behind_name(const struct rule *rule, const struct candidate *candidate)
{
	const char *program = candidate->line.program;
	size_t folder = (size_t)(path_base(program) - program);

	return candidate->is_part && folder > 0 && rule->command.count > 0 &&
	       !strchr(rule->command.words[0].text, '/') &&
	       strncmp(program, "/usr/bin/", MAX(folder, strlen("/usr/bin/"))) != 0 &&
	       strncmp(program, "/bin/", MAX(folder, strlen("/bin/"))) != 0;
}

static bool matches_pattern(const struct rule *rule, const struct candidate *candidate, bool loose)
{
	if (rule->name.text && !request_kinds[rule->on]->matches(&rule->name, candidate, loose))
		return false;
	if (!rule->command.text)
		return true;
	return candidate->line.program &&
	       command_pattern_matches(&rule->command, &candidate->line, loose) &&
	       (loose || !hides_behind_name(rule, candidate));
}

/* The text that a regex searches. */
static char *spell_out(const struct candidate *candidate)
{
	const struct subject *subject = candidate->subject;
	const struct command_line *line = &candidate->line;
	scoped_strv struct strv words = { 0 };

	if (request_kinds[subject->kind]->spell)
		return request_kinds[subject->kind]->spell(candidate);
	if (!line->program)
		return xstrdup(subject->text ? subject->text : "");
	strv_push(&words, candidate->is_part ? line->program : path_base(line->program));
	for (size_t i = 0; i < line->count; i++)
		strv_push(&words, line->arguments[i]);
	return text_command(&words);
}

/* One is enough to object to, and to allow takes them all. */
static bool matches_paths(const struct rule *rule, const struct strv *paths, bool loose)
{
	strv_each(path, paths)
		if (rule_regex_matches(rule, path, loose) == loose)
			return loose;
	return !loose;
}

/* One pass over a book. */
struct search {
	struct candidate candidate;
	char *text; /* for a regex; made when first needed */
	struct matches found;
};

static bool matches(const struct rule *rule, struct search *search, bool loose)
{
	const struct candidate *candidate = &search->candidate;
	const struct subject *subject = candidate->subject;

	if (rule->function && !(subject->name && str_eq(subject->name, rule->function)))
		return false;
	if (!matches_pattern(rule, candidate, loose))
		return false;
	if (!rule->regex)
		return true;
	/* A regex allows shell text only command by command. */
	if (!loose && !candidate->is_part && subject_shell_text(subject))
		return false;
	if (subject->paths.count > 0)
		return matches_paths(rule, &subject->paths, loose);
	if (!search->text)
		search->text = spell_out(candidate);
	return rule_regex_matches(rule, search->text, loose);
}

static const struct rule **slot_for(struct matches *found, const struct rule *rule)
{
	if (rule->action == ACTION_ASK)
		return rule->is_untrusted ? &found->untrusted_ask : &found->ask;
	return rule->action == ACTION_DENY ? &found->deny : &found->allow;
}

static void try_rule(const struct rule *rule, struct search *search)
{
	struct matches *found = &search->found;
	const struct rule **slot = slot_for(found, rule);
	bool names_address = place_pattern_names_addresses(&rule->name.place);

	if (rule->forwards && !found->forward && matches(rule, search, true))
		found->forward = rule;
	if (rule->is_fallback) {
		if ((!found->fallback || rule->action > found->fallback->action) &&
		    matches(rule, search, true))
			found->fallback = rule;
		return;
	}
	if ((rule->action == ACTION_ALLOW && search->candidate.special && !names_address) ||
	    !matches(rule, search, rule->action != ACTION_ALLOW))
		return;
	if (!*slot || (rule->reason && !(*slot)->reason))
		*slot = rule;
	found->names_address |= names_address && rule->action != ACTION_DENY && !rule->is_untrusted;
}

static struct matches match(const struct rulebook *book, struct candidate candidate)
{
	const enum request_kind kind = candidate.subject->kind;

	if (request_kinds[kind]->prepare)
		request_kinds[kind]->prepare(&candidate);

	const uint64_t lacking = ~(candidate.line.program ? command_line_sieve(&candidate.line) :
							    candidate.sieve);
	struct search search = { .candidate = candidate };

	for (const struct rule *rule = book->rules;
	     book->count > 0 && rule < book->rules + book->count; rule++)
		if (!(rule->sieve & lacking) && rule->on == kind)
			try_rule(rule, &search);
	free(search.text);
	search.found.special = candidate.special;
	search.found.is_loopback = candidate.special &&
				   address_is_loopback(&candidate.place.address);
	return search.found;
}

static struct matches match_whole(const struct rulebook *book, const struct subject *subject)
{
	const struct strv *argv = &subject->argv;
	struct candidate whole = { .subject = subject };

	if (argv->count > 0)
		whole.line = (struct command_line){ argv->items[0], subject->resolved,
						    argv->items + 1, argv->count - 1 };
	return match(book, whole);
}

/* `words` is a command that was found in the subject's shell text or behind a wrapper. */
static struct matches match_part(const struct rulebook *book, const struct subject *subject,
				 char *const *words, size_t count)
{
	return match(book, (struct candidate){ subject, true,
					       .line = { words[0], NULL, words + 1, count - 1 } });
}

static const struct rule *either(const struct rule *one, const struct rule *other)
{
	return one ? one : other;
}

static void add_objections(struct matches *all, struct matches more)
{
	all->deny = either(all->deny, more.deny);
	all->ask = either(all->ask, more.ask);
	all->untrusted_ask = either(all->untrusted_ask, more.untrusted_ask);
	if (more.fallback && (!all->fallback || more.fallback->action > all->fallback->action))
		all->fallback = more.fallback;
}

static void search_command(const struct rulebook *book, const struct subject *subject,
			   const struct strv *words, struct matches *found)
{
	size_t starts = shell_is_wrapper(words->items[0]) ?
				MIN(words->count, (size_t)SHELL_WRAPPED_WORDS_MAX) :
				1;

	for (size_t i = 0; i < starts; i++)
		add_objections(found,
			       match_part(book, subject, words->items + i, words->count - i));
}

/* What runs outside the exec gate gets no second look, so objections are sought in all of it. */
static void search_within(const struct rulebook *book, const struct subject *subject,
			  const struct shell_parts *plain, struct matches *found)
{
	scoped_shell_parts struct shell_parts guessed = { 0 };
	const struct strv *argv = &subject->argv;
	const char *text = subject_shell_text(subject);
	bool is_wrapped = argv->count > 0 && shell_is_wrapper(argv->items[0]);

	for (size_t i = 0; i < plain->count; i++) {
		search_command(book, subject, &plain->items[i], found);
		is_wrapped |= shell_is_wrapper(plain->items[i].items[0]);
	}
	if (text && (plain->count == 0 || is_wrapped) && argv->count == 0)
		shell_guess(text, &guessed);
	if (is_wrapped && argv->count > 0) {
		search_command(book, subject, argv, found);
		for (size_t i = 1; i < argv->count; i++)
			if (!text || argv->items[i] != text || plain->count == 0 ||
			    strpbrk(argv->items[i], "'\""))
				shell_guess(argv->items[i], &guessed);
	}
	for (size_t i = 0; i < guessed.count; i++)
		search_command(book, subject, &guessed.items[i], found);
}

static const struct rule *allows_every_part(const struct rulebook *book,
					    const struct subject *subject,
					    const struct shell_parts *plain)
{
	const struct rule *first = NULL;

	for (size_t i = 0; i < plain->count; i++) {
		const struct strv *words = &plain->items[i];
		const struct rule *rule =
			match_part(book, subject, words->items, words->count).allow;

		if (!rule)
			return NULL;
		first = either(first, rule);
	}
	return first;
}

static struct ruling by_rule(const struct rule *rule)
{
	return (struct ruling){ rule->action, BY_RULE, .rule = rule };
}

/* An untrusted rule to ask must not turn a default of deny into a question. */
static struct ruling weigh(const struct matches *found, enum action usual)
{
	const struct rule *fallback = found->fallback && found->fallback->action >= usual ?
					      found->fallback :
					      NULL;
	const struct rule *rule = either(either(found->deny, found->ask),
					 either(found->allow, fallback));
	struct ruling ruling = rule ? by_rule(rule) : (struct ruling){ usual, .by = BY_DEFAULT };

	return ruling.action == ACTION_ALLOW && found->untrusted_ask ?
		       by_rule(found->untrusted_ask) :
		       ruling;
}

/* The host's own loopback is put to a person; other special addresses are not even that. */
static struct ruling guard_address(struct ruling ruling, const struct matches *found)
{
	if (found->names_address || ruling.action == ACTION_DENY)
		return ruling;
	if (!found->is_loopback)
		return (struct ruling){ ACTION_DENY, BY_SANDBOX, .special = found->special };
	ruling.action = ACTION_ASK;
	return ruling;
}

static struct subject connection_of(const struct subject *request)
{
	return (struct subject){ KIND_NET, .name = request->name, .port = request->port };
}

static const struct rule *allows_every_operation(const struct rulebook *book,
						 const struct subject *request)
{
	const struct rule *first = NULL;
	struct subject one = *request;

	for (size_t i = 0; i < request->operations.count; i++) {
		one.operations = (struct strv){ request->operations.items + i, 1 };

		const struct rule *rule = match_whole(book, &one).allow;
		if (!rule)
			return NULL;
		first = either(first, rule);
	}
	return first;
}

/* What objects to a host objects to each request there. What allows it counts only where no rule on
 * HTTP speaks. */
static void add_connections(const struct rulebook *book, const struct subject *request,
			    struct matches *found)
{
	const struct subject connection = connection_of(request);
	struct matches more = match_whole(book, &connection);
	struct place place = place_of(request->name, request->port);

	if (!found->allow && request->operations.count > 1)
		found->allow = allows_every_operation(book, request);
	found->deny = either(found->deny, more.deny);
	found->ask = either(found->ask, more.ask);
	found->untrusted_ask = either(found->untrusted_ask, more.untrusted_ask);
	if (!found->allow && (!found->fallback || found->fallback->is_untrusted)) {
		found->allow = more.allow;
		add_objections(found, more);
	}
	found->names_address |= more.names_address;
	for (const struct rule *rule = book->rules;
	     found->special && rule < book->rules + book->count; rule++)
		found->names_address |= rule->on == KIND_HTTP && rule->action != ACTION_DENY &&
					!rule->is_untrusted &&
					place_pattern_names_addresses(&rule->name.place) &&
					place_pattern_matches(&rule->name.place, &place);
}

static void split(const struct subject *subject, struct shell_parts *plain)
{
	const char *text = subject_shell_text(subject);

	if (text)
		shell_split(text, plain);
}

struct ruling judge(const struct rulebook *book, const struct subject *subject)
{
	scoped_shell_parts struct shell_parts plain = { 0 };

	rules_renew_allowance();
	if (subject->kind >= RULED_KINDS)
		return (struct ruling){ ACTION_ASK, .by = BY_DEFAULT };

	struct matches found = match_whole(book, subject);
	if (book->count > 0) {
		split(subject, &plain);
		found.allow = found.allow ? found.allow : allows_every_part(book, subject, &plain);
		if (!request_kinds[subject->kind]->gates_children)
			search_within(book, subject, &plain, &found);
	}

	if (subject->kind == KIND_HTTP && book->count > 0)
		add_connections(book, subject, &found);

	struct ruling ruling = weigh(&found, book->defaults[kind_of_default(subject->kind)]);
	if (found.special)
		return guard_address(ruling, &found);
	if (subject->is_flagged && ruling.action == ACTION_ALLOW)
		ruling.action = ACTION_ASK;
	return ruling;
}

const struct rule *judge_grants(const struct rulebook *book, const struct rulebook *grants,
				const struct subject *subject)
{
	scoped_shell_parts struct shell_parts plain = { 0 };
	const struct rule *first = NULL;

	rules_renew_allowance();
	if (subject->is_flagged || !kind_takes_grants(subject->kind) || grants->count == 0)
		return NULL;

	const struct rule *whole = match_whole(grants, subject).allow;
	struct matches of_whole = match_whole(book, subject);
	if (!whole && subject->kind == KIND_HTTP && !of_whole.ask && !of_whole.untrusted_ask &&
	    !of_whole.fallback) {
		const struct subject connection = connection_of(subject);

		return match_whole(grants, &connection).allow;
	}
	/* A rule that asks about a shell itself is not answered by grants for what it runs. */
	if (whole || (!request_kinds[subject->kind]->names_tool &&
		      either(of_whole.ask, of_whole.untrusted_ask)))
		return whole;
	split(subject, &plain);
	for (size_t i = 0; i < plain.count; i++) {
		const struct strv *words = &plain.items[i];
		const struct rule *grant =
			match_part(grants, subject, words->items, words->count).allow;
		struct matches found = match_part(book, subject, words->items, words->count);

		search_command(book, subject, words, &found);
		if (!grant && (shell_is_wrapper(words->items[0]) ||
			       weigh(&found, book->defaults[subject->kind]).action != ACTION_ALLOW))
			return NULL;
		first = either(first, grant);
	}
	return first;
}

bool judge_pattern(const struct rulebook *pattern, const struct subject *subject)
{
	scoped_shell_parts struct shell_parts plain = { 0 };

	split(subject, &plain);
	for (size_t i = 0; i < plain.count; i++)
		if (match_part(pattern, subject, plain.items[i].items, plain.items[i].count).allow)
			return true;
	return match_whole(pattern, subject).allow != NULL;
}

const struct rule *judge_forward(const struct rulebook *book, const struct subject *subject)
{
	struct subject for_host = *subject;

	rules_renew_allowance();
	for_host.kind = KIND_HOST;
	return match_whole(book, &for_host).forward;
}

struct ruling judge_address(const struct rulebook *book, const struct address *address, int port)
{
	char text[ADDRESS_TEXT_SIZE];
	const struct subject subject = { KIND_NET, .name = text, .port = port };
	const char *special = address_special(address);

	rules_renew_allowance();
	address_format(address, text);
	/* Rules for names have had their say on the name. */
	for (size_t i = 0; i < book->count; i++) {
		const struct rulebook one = { &book->rules[i], .count = 1 };

		if (!one.rules->match || one.rules->name.place.name.text || one.rules->is_fallback)
			continue;

		struct matches found = match_whole(&one, &subject);
		if (found.deny || found.ask || found.untrusted_ask)
			return (struct ruling){ ACTION_DENY, BY_RULE, .rule = one.rules };
	}
	if (special && !match_whole(book, &subject).allow)
		return (struct ruling){ ACTION_DENY, BY_SANDBOX, .special = special };
	return (struct ruling){ ACTION_ALLOW, .by = BY_DEFAULT };
}

char *ruling_cite(const struct ruling *ruling)
{
	const struct rule *rule = ruling->rule;

	if (!rule)
		return NULL;

	/* A long regex tells a person less than the rule's place and its reason do. */
	scoped_free char *whole = rule_describe(rule);
	if (rule->match && rule->regex_text && strlen(rule->regex_text) > CITED_REGEX_MAX)
		return xasprintf("%.200s with a regex (%s)", rule->match, rule->source);
	return *rule->source ? xasprintf("%.200s (%s)", whole, rule->source) : xstrndup(whole, 200);
}

char *ruling_reason(const struct ruling *ruling, const struct subject *subject)
{
	if (ruling->special) {
		scoped_free char *place = endpoint_format(subject->name, subject->port);

		return xasprintf("%s is %s, which only --allow-net %s or such a rule can open",
				 subject->name, ruling->special, place);
	}
	if (ruling->rule && ruling->rule->reason)
		return xstrndup(ruling->rule->reason, REASON_MAX_BYTES);
	if (ruling->action != ACTION_DENY)
		return NULL;

	scoped_free char *cited = ruling_cite(ruling);
	return cited ? xasprintf("the policy denies %s", cited) :
		       xasprintf("no rule allows it, and the policy's default for %s is deny",
				 request_kind_names[kind_of_default(subject->kind)]);
}
