AM_CPPFLAGS = -Ilazy -I$(srcdir)/include -DSOURCE_FOLDER='"$(srcdir)"' \
	-DGATEWAY_FOLDER='"$(pkglibexecdir)"' $(DEPS_CFLAGS) $(GATEWAY_CFLAGS) $(CMOCKA_CFLAGS)
AM_CFLAGS = $(PADDOCK_CFLAGS)
AM_LDFLAGS = -pie $(PADDOCK_LDFLAGS)
AM_MAKEFLAGS = --no-print-directory
ARFLAGS = cr

bin_PROGRAMS = paddock
paddock_SOURCES = src/cli/main.c
paddock_LDADD = libpaddock.a $(DEPS_LIBS)

# Apart, so that a launch never pays for loading TLS.
pkglibexec_PROGRAMS = paddock-gateway
paddock_gateway_SOURCES = src/gateway/authority.c src/gateway/inbound.c src/gateway/main.c \
	src/gateway/outbound.c src/gateway/websocket.c
paddock_gateway_LDADD = libpaddock.a $(DEPS_LIBS) $(GATEWAY_LIBS)

noinst_LIBRARIES = libpaddock.a
libpaddock_a_SOURCES = \
	src/agents/fork.c src/agents/home.c src/agents/home.h src/agents/hooks.c \
	src/agents/login.c src/agents/payload.c src/agents/prices.c src/agents/profile.c \
	src/agents/programs.c src/agents/project.c src/agents/provider.c src/agents/session.c \
	src/agents/setup.c src/agents/setup.h src/agents/shellcall.c src/agents/targets.c \
	src/agents/userfiles.c src/agents/userfiles.h \
	src/base/buf.c src/base/caller.c src/base/capture.c src/base/clock.c src/base/confine.c \
	src/base/digest.c src/base/editor.c src/base/error.c src/base/fd.c src/base/fields.c \
	src/base/fs.c src/base/json.c src/base/jsonscan.c src/base/jsonshapes.c \
	src/base/landlock.c src/base/library.c src/base/lines.c src/base/loop.c src/base/mem.c \
	src/base/mounttree.c src/base/outlet.c src/base/path.c src/base/proc.c src/base/pump.c \
	src/base/redact.c src/base/signals.c src/base/spawn.c src/base/strv.c src/base/suggest.c \
	src/base/text.c src/base/toml.c src/base/tool.c src/base/tree.c src/base/units.c \
	src/base/user.c \
	src/browser/browser.c src/browser/server.c src/browser/tab.c \
	src/cgroup/cgroup.c src/cgroup/parents.c src/cgroup/scope.c \
	src/checkpoint/amend.c src/checkpoint/amend.h src/checkpoint/blame.c \
	src/checkpoint/checkpointer.c src/checkpoint/damage.c src/checkpoint/damage.h \
	src/checkpoint/database.c src/checkpoint/database.h src/checkpoint/diff.c \
	src/checkpoint/disarm.c src/checkpoint/edits.c src/checkpoint/edits.h \
	src/checkpoint/fork.c src/checkpoint/gitfiles.c src/checkpoint/gitfiles.h \
	src/checkpoint/hardlinks.c src/checkpoint/hardlinks.h src/checkpoint/history.c \
	src/checkpoint/inspection.c src/checkpoint/inventory.c src/checkpoint/inventory.h \
	src/checkpoint/moments.c src/checkpoint/moments.h src/checkpoint/objects.c \
	src/checkpoint/objects.h src/checkpoint/others.c src/checkpoint/others.h \
	src/checkpoint/rewind.c src/checkpoint/scan.c src/checkpoint/scan.h src/checkpoint/take.c \
	src/checkpoint/target.c src/checkpoint/target.h src/checkpoint/tree.c \
	src/checkpoint/tree.h src/checkpoint/unrecorded.c src/checkpoint/walk.c \
	src/checkpoint/walk.h \
	src/checks/alterations.c src/checks/checker.c src/checks/script.c src/checks/script.h \
	src/checks/setup.c src/checks/surveyor.c \
	src/cli/audit.c src/cli/browser.c src/cli/changes.c src/cli/checkup.c src/cli/checkup.h \
	src/cli/command.c src/cli/command.h src/cli/complete.c src/cli/control.c src/cli/copy.c \
	src/cli/copy.h src/cli/demo.c src/cli/doctor.c src/cli/elsewhere.c src/cli/elsewhere.h \
	src/cli/export.c src/cli/help.c src/cli/help.h src/cli/helpers.c src/cli/helpers.h \
	src/cli/inside.c src/cli/inside.h src/cli/inspect.c src/cli/inspect.h src/cli/jobs.c \
	src/cli/landing.c src/cli/learning.c src/cli/learning.h src/cli/logs.c src/cli/machines.c \
	src/cli/operands.c src/cli/operands.h src/cli/packages.c src/cli/parcel.c src/cli/parcel.h \
	src/cli/piped.c src/cli/piped.h src/cli/policy.c src/cli/prepush.c src/cli/prepush.h \
	src/cli/print.c src/cli/print.h src/cli/remove.c src/cli/requests.c src/cli/review.c \
	src/cli/run.c src/cli/run.h src/cli/shim.c src/cli/shim.h src/cli/signer.c \
	src/cli/signer.h src/cli/stagemodel.c src/cli/stagemodel.h src/cli/tasks.c \
	src/cli/terminal.c src/cli/terminal.h src/cli/tries.c src/cli/usage.c src/cli/watch.c \
	src/cli/watch.h \
	src/client/client.c src/client/decisions.c src/client/export.c src/client/feed.c \
	src/client/history.c src/client/imaging.c src/client/imaging.h src/client/jobs.c \
	src/client/landing.c src/client/local.c src/client/local_boxes.c src/client/local_boxes.h \
	src/client/local_changes.c src/client/local_changes.h src/client/local_checks.c \
	src/client/local_checks.h src/client/local_landing.c src/client/local_landing.h \
	src/client/local_queue.c src/client/local_queue.h src/client/local_rerun.c \
	src/client/local_runs.c src/client/local_runs.h src/client/local_work.c \
	src/client/planning.c src/client/policies.c src/client/recording.c src/client/records.c \
	src/client/stdio.c src/client/stream.c src/client/suggestion.c src/client/tasks.c \
	src/client/terminal.c src/client/trial.c src/client/tries.c src/client/typing.c \
	src/client/typing.h \
	src/conversation/accounts.c src/conversation/accounts.h src/conversation/budget.c \
	src/conversation/budget.h src/conversation/conversation.c src/conversation/evidence.c \
	src/conversation/evidence.h src/conversation/failure.c src/conversation/failure.h \
	src/conversation/follower.c src/conversation/follower.h src/conversation/hearing.c \
	src/conversation/hearing.h src/conversation/notices.c src/conversation/prompts.c \
	src/conversation/prompts.h \
	src/files/hunks.c src/files/linediff.c src/files/managers.c src/files/mentions.c \
	src/files/merge.c src/files/node.c src/files/overlay.c src/files/owners.c src/files/risk.c \
	src/files/steps.c src/files/userfile.c \
	src/gate/arguments.c src/gate/arguments.h src/gate/attributes.c src/gate/attributes.h \
	src/gate/deputy.c src/gate/deputy.h src/gate/duty.c src/gate/duty.h src/gate/edits.c \
	src/gate/edits.h src/gate/execs.c src/gate/execs.h src/gate/filter.c src/gate/filter.h \
	src/gate/gate.c src/gate/listener.c src/gate/listener.h src/gate/moves.c src/gate/moves.h \
	src/gate/shutout.c src/gate/shutout.h src/gate/sockets.c src/gate/sockets.h \
	src/gateway/answer.c src/gateway/answer.h src/gateway/authority.h \
	src/gateway/description.c src/gateway/description.h src/gateway/graphql.c \
	src/gateway/graphql.h src/gateway/inbound.h src/gateway/outbound.h src/gateway/signing.c \
	src/gateway/signing.h src/gateway/vetting.c src/gateway/vetting.h src/gateway/websocket.h \
	src/git/change.c src/git/config.c src/git/externals.c src/git/index.c src/git/object.c \
	src/git/options.c src/git/placeholder.c src/git/refs.c src/git/signing.c src/git/stub.c \
	src/git/tree.c src/git/user.c \
	src/hostcmd/command.c src/hostcmd/edit.c src/hostcmd/gitflags.c src/hostcmd/hostcmd.c \
	src/hostcmd/outgoing.c src/hostcmd/programs.c src/hostcmd/programs.h \
	src/hostcmd/requests.c src/hostcmd/scrutiny.c src/hostcmd/scrutiny.h \
	src/hostcmd/signature.c src/hostcmd/stage.c src/hostcmd/stage.h src/hostcmd/warden.c \
	src/hostcmd/warden.h \
	src/images/fetch.c src/images/fetch.h src/images/images.c \
	src/inbox/granted.c src/inbox/inbox.c src/inbox/tally.c \
	src/jobs/exposure.c src/jobs/exposure.h src/jobs/interpreter.c src/jobs/interpreter.h \
	src/jobs/jobs.c src/jobs/order.c src/jobs/order.h src/jobs/output.c src/jobs/output.h \
	src/jobs/worker.c src/jobs/worker.h \
	src/keeper/control.c src/keeper/control.h src/keeper/keeper.c src/keeper/launch.c \
	src/keeper/launch.h src/keeper/life.c src/keeper/life.h src/keeper/orders.c \
	src/keeper/orders.h \
	src/kinds/command.c src/kinds/command.h src/kinds/http.c src/kinds/kinds.c \
	src/kinds/looking.c src/kinds/looking.h src/kinds/net.c src/kinds/pattern.c \
	src/kinds/shell.c src/kinds/subject.c src/kinds/tool.c src/kinds/unruled.c \
	src/landing/alter.c src/landing/commit.c src/landing/edit.c src/landing/forge.c \
	src/landing/forge.h src/landing/merge.c src/landing/pack.c src/landing/publish.c \
	src/landing/pull.c src/landing/pull.h src/landing/review.c src/landing/series.c \
	src/landing/series.h src/landing/snapshot.c src/landing/survey.c src/landing/sync.c \
	src/landing/work.c src/landing/work.h \
	src/limits/disks.c src/limits/meter.c \
	src/logview/chain.c src/logview/changefacts.c src/logview/decoder.c src/logview/entry.c \
	src/logview/family.c src/logview/loggers.c src/logview/needle.c src/logview/query.c \
	src/logview/reader.c src/logview/runfacts.c src/logview/source.c src/logview/spool.c \
	src/logview/summary.c src/logview/timeline.c src/logview/translator.c \
	src/machines/answers.c src/machines/answers.h src/machines/call.c src/machines/call.h \
	src/machines/courier.c src/machines/courier.h src/machines/demand.c src/machines/depot.c \
	src/machines/depot.h src/machines/deputed.c src/machines/deputed.h src/machines/far.c \
	src/machines/far.h src/machines/far_work.c src/machines/far_work.h src/machines/fleet.c \
	src/machines/follower.c src/machines/follower.h src/machines/homecoming.c \
	src/machines/homecoming.h src/machines/index.c src/machines/index.h src/machines/look.c \
	src/machines/machine.c src/machines/mirror.c src/machines/mirror.h src/machines/protocol.c \
	src/machines/protocol.h src/machines/relay.c src/machines/salvage.c src/machines/salvage.h \
	src/machines/serve.c src/machines/shapes.c src/machines/shapes.h src/machines/travel.c \
	src/machines/travel.h \
	src/mcp/leading.c src/mcp/leading.h src/mcp/server.c src/mcp/tools.c src/mcp/tools.h \
	src/model/address.c src/model/apply.c src/model/attention.c src/model/check.c \
	src/model/checkpoint.c src/model/credential.c src/model/event.c src/model/job.c \
	src/model/landing.c src/model/mount.c src/model/part.c src/model/patch.c \
	src/model/places.c src/model/plan.c src/model/request.c src/model/review.c src/model/run.c \
	src/model/setting.c src/model/source.c src/model/spending.c src/model/standing.c \
	src/model/url.c src/model/usage.c \
	src/net/diag.c src/net/diag.h src/net/dial.c src/net/dial.h src/net/dns.c src/net/dns.h \
	src/net/gateways.c src/net/gateways.h src/net/interceptor.c src/net/interceptor.h \
	src/net/lender.c src/net/lender.h src/net/link.c src/net/link.h src/net/listen.c \
	src/net/lookups.c src/net/lookups.h src/net/network.c src/net/ports.c src/net/ports.h \
	src/net/proxy.c src/net/proxy.h src/net/push.c src/net/push.h src/net/race.c \
	src/net/race.h src/net/refusal.c src/net/refusal.h src/net/renewal.c src/net/renewal.h \
	src/net/routes.c src/net/routes.h src/net/servers.c src/net/servers.h src/net/web.c \
	src/net/web.h \
	src/packages/apt.c src/packages/installer.c src/packages/manager.h src/packages/managers.c \
	src/packages/managers.h src/packages/sudo.c src/packages/unpacked.c \
	src/packages/unpacked.h \
	src/policy/document.c src/policy/effects.c src/policy/functions.c src/policy/judge.c \
	src/policy/notice.c src/policy/policy.c src/policy/rule.c src/policy/settings.c \
	src/profiles/builtin.c src/profiles/claude.c src/profiles/codex.c src/profiles/copilot.c \
	src/profiles/gemini.c src/profiles/lines.h src/profiles/opencode.c src/profiles/pi.c \
	src/profiles/providers.c src/profiles/providers.h src/profiles/qwen.c src/profiles/words.c \
	src/sandbox/access.c src/sandbox/apparmor.c src/sandbox/arrange.c src/sandbox/arrange.h \
	src/sandbox/certificates.c src/sandbox/certificates.h src/sandbox/checkout.c \
	src/sandbox/client.c src/sandbox/client.h src/sandbox/environment.c src/sandbox/full.c \
	src/sandbox/gitpins.c src/sandbox/gituser.c src/sandbox/graft.c src/sandbox/guards.c \
	src/sandbox/image.c src/sandbox/image.h src/sandbox/init.c src/sandbox/init.h \
	src/sandbox/interior.c src/sandbox/landlock.c src/sandbox/layout.c src/sandbox/lent.c \
	src/sandbox/lent.h src/sandbox/masks.c src/sandbox/masks.h src/sandbox/mounts.c \
	src/sandbox/mounts.h src/sandbox/namespaces.c src/sandbox/none.c src/sandbox/packages.c \
	src/sandbox/packages.h src/sandbox/risks.c src/sandbox/risks.h src/sandbox/sandbox.c \
	src/sandbox/shares.c src/sandbox/system.c src/sandbox/system.h src/sandbox/toolchains.c \
	src/sandbox/toolchains.h src/sandbox/trust.c src/sandbox/underlay.c \
	src/sandbox/variables.c src/sandbox/variables.h \
	src/screen/player.c src/screen/player.h src/screen/screen.c src/screen/signs.c \
	src/secrets/clues.c src/secrets/clues.h src/secrets/secrets.c src/secrets/sift.c \
	src/sharing/checks.c src/sharing/checks.h src/sharing/points.c src/sharing/sharing.c \
	src/sharing/withheld.c \
	src/sources/bounds.c src/sources/bounds.h src/sources/notes.c src/sources/notes.h \
	src/sources/registries.c src/sources/registries.h src/sources/remotes.c \
	src/sources/remotes.h src/sources/rules.c src/sources/sources.c src/sources/tools.c \
	src/sources/tools.h \
	src/steward/files.c src/steward/files.h src/steward/steward.c src/steward/syntax.c \
	src/steward/syntax.h \
	src/store/folder.c src/store/grants.c src/store/journal.c src/store/keys.c \
	src/store/layer.c src/store/lifeline.c src/store/marks.c src/store/metrics.c \
	src/store/queue.c src/store/record.c src/store/recording.c src/store/state.c \
	src/store/stills.c src/store/task.c src/store/transcript.c src/store/usage.c \
	src/store/worktree.c \
	src/streams/filter.c src/streams/monitor.c src/streams/relay.c src/streams/streams.c \
	src/term/grid.c src/term/grid.h src/term/look.c src/term/modes.c src/term/picture.c \
	src/term/scanner.c src/term/term.c \
	src/trunk/channel.c src/trunk/channel.h src/trunk/frames.c src/trunk/frames.h \
	src/trunk/trunk.c \
	src/tui/agent_dialogs.c src/tui/agent_dialogs.h src/tui/applying.c src/tui/applying.h \
	src/tui/asking.c src/tui/asking.h src/tui/background.c src/tui/background.h \
	src/tui/blocked_pane.c src/tui/board.c src/tui/board.h src/tui/canvas.c src/tui/canvas.h \
	src/tui/card.c src/tui/card.h src/tui/changeset.c src/tui/changeset.h src/tui/chart.c \
	src/tui/chart.h src/tui/dashboard_view.c src/tui/details_view.c src/tui/dialogs.c \
	src/tui/dialogs.h src/tui/diff_view.c src/tui/editor.c src/tui/editor.h \
	src/tui/event_list.c src/tui/event_list.h src/tui/file_tree.c src/tui/file_tree.h \
	src/tui/frame.c src/tui/frame.h src/tui/input.c src/tui/input.h src/tui/landing_dialog.c \
	src/tui/landing_dialog.h src/tui/learning.c src/tui/learning.h src/tui/log_set.c \
	src/tui/log_set.h src/tui/origin_view.c src/tui/output_pane.c src/tui/overview.c \
	src/tui/overview.h src/tui/palette.c src/tui/palette.h src/tui/pane.h \
	src/tui/patch_lines.c src/tui/patch_lines.h src/tui/patch_pane.c src/tui/patch_pane.h \
	src/tui/peek.c src/tui/peek.h src/tui/postmortem_view.c src/tui/replay_view.c \
	src/tui/requests_pane.c src/tui/reviewer.c src/tui/reviewer.h src/tui/rewinding.c \
	src/tui/rewinding.h src/tui/run_dialogs.c src/tui/run_dialogs.h src/tui/run_rows.c \
	src/tui/run_rows.h src/tui/runs_pane.c src/tui/screen.c src/tui/screen.h \
	src/tui/share_dialog.c src/tui/share_dialog.h src/tui/sheet.c src/tui/sheet.h \
	src/tui/standings.c src/tui/standings.h src/tui/stepper.c src/tui/stepper.h \
	src/tui/tally.c src/tui/tally.h src/tui/task.c src/tui/task.h src/tui/theme.c \
	src/tui/theme.h src/tui/tries_view.c src/tui/tui.c src/tui/viewport.c src/tui/viewport.h \
	src/tui/work_keys.c src/tui/work_keys.h \
	src/wire/chore.c src/wire/message.c src/wire/peer.c src/wire/remote.c src/wire/socket.c \
	src/wire/subreaper.c \
	src/workspace/apply.c src/workspace/base.c src/workspace/base.h src/workspace/branch.c \
	src/workspace/branch.h src/workspace/bring.c src/workspace/bring.h src/workspace/change.c \
	src/workspace/changes.c src/workspace/checkout.c src/workspace/checkout.h \
	src/workspace/claim.c src/workspace/clone.c src/workspace/clone.h \
	src/workspace/collector.c src/workspace/commits.c src/workspace/create.c \
	src/workspace/ignored.c src/workspace/ignored.h src/workspace/ledger.c \
	src/workspace/leftout.c src/workspace/move.c src/workspace/outbox.c src/workspace/packs.c \
	src/workspace/packs.h src/workspace/patch.c src/workspace/plumbing.c \
	src/workspace/reconcile.c src/workspace/reconcile.h src/workspace/repositories.c \
	src/workspace/repositories.h src/workspace/secrecy.c src/workspace/shared.c \
	src/workspace/skipworktree.c src/workspace/upstream.c src/workspace/workspace.c

# For a run's programs, whichever C library they have. The last option is PRELOAD_LIBDL.
preloaded = src/preload/connects.c src/preload/execs.c src/preload/files.c src/preload/preload.h \
	src/preload/unmounted.c
preload.so: $(preloaded) include/paddock/base/preload.h
	$(AM_V_CCLD)$(CC) $(DEFS) -I$(srcdir)/include $(PRELOAD_CFLAGS) -shared -nostdlib -s -o $@ \
		$(srcdir)/src/preload/*.c -Wl,-z,noseparate-code,-z,norelro,-Bsymbolic,--auxiliary=/paddock/libdl.so
src/sandbox/mounts.$(OBJEXT): preload.so

# The assembler builds these into the program, so no compiler reports the dependency.
themes = themes/dark.json themes/high-contrast.json themes/light.json themes/mono.json
src/tui/theme.$(OBJEXT): $(themes)
src/sandbox/apparmor.$(OBJEXT): src/sandbox/apparmor.in
presets = src/policy/careful.json src/policy/offline.json src/policy/strict.json \
	src/policy/unwalled.json
src/client/policies.$(OBJEXT) src/policy/policy.$(OBJEXT): $(presets)
profiles = $(srcdir)/src/profiles/*.json $(srcdir)/src/profiles/*.ts
src/profiles/builtin.$(OBJEXT) src/profiles/opencode.$(OBJEXT) src/profiles/pi.$(OBJEXT): $(profiles)
src/agents/home.$(OBJEXT): src/agents/notes.md src/agents/notes-landlock.md
drivers = src/steward/driver.js src/steward/driver.py
src/steward/steward.$(OBJEXT): $(drivers)
src/cli/demo.$(OBJEXT): src/cli/demo.sh
src/cli/stagemodel.$(OBJEXT): src/cli/stagemodel.json
src/mcp/tools.$(OBJEXT): src/mcp/tools.json
src/agents/prices.$(OBJEXT): src/agents/prices.json

# For packagers, who put it in /etc/apparmor.d where AppArmor is version 4 or later.
pkgdata_DATA = paddock.apparmor
paddock.apparmor: src/sandbox/apparmor.in Makefile
	$(AM_V_GEN)sed -e 's,@''program@,$(bindir)/paddock,' -e 's,@''name@,paddock,' \
		$(srcdir)/src/sandbox/apparmor.in > $@

bashdir = $(datadir)/bash-completion/completions
zshdir = $(datadir)/zsh/site-functions
fishdir = $(datadir)/fish/vendor_completions.d
dist_bash_DATA = src/packaging/paddock.bash
dist_zsh_DATA = src/packaging/_paddock
dist_fish_DATA = src/packaging/paddock.fish

dist_man_MANS = doc/paddock.1 doc/paddock-policy.5 doc/paddock-agents.7
dist_doc_DATA = doc/guide.md doc/architecture.md doc/changelog.md doc/checkpoints.md doc/git-and-toolchains.md \
	doc/differences.md doc/downloads.md doc/review-and-merge.md doc/setup.md doc/performance.md doc/promises.md doc/secrets.md \
	doc/other-machines.md doc/service.md doc/packages-images-browser.md doc/landlock.md doc/team.md doc/workspaces.md
picturesdir = $(docdir)/pictures
dist_pictures_DATA = doc/pictures/dashboard.svg doc/pictures/request.svg
exampledir = $(docdir)/examples/refund
dist_example_DATA = doc/examples/refund/billing.py doc/examples/refund/policy.json \
	doc/examples/refund/refund.js
agentsdocdir = $(docdir)/agents
recipesdir = $(docdir)/examples/machines
dist_recipes_DATA = doc/examples/machines/Containerfile doc/examples/machines/kubernetes.sh \
	doc/examples/machines/podman.sh doc/examples/machines/slurm.sh
dist_agentsdoc_DATA = doc/agents/claude.md doc/agents/codex.md doc/agents/copilot.md doc/agents/gemini.md \
	doc/agents/opencode.md doc/agents/pi.md doc/agents/qwen.md

EXTRA_PROGRAMS = tests/bench/bench tests/unit/unit
CLEANFILES = $(EXTRA_PROGRAMS) paddock.apparmor preload.so

tests_unit_unit_LDADD = libpaddock.a $(DEPS_LIBS) $(CMOCKA_LIBS)
tests_unit_unit_SOURCES = \
	tests/unit/agents.c tests/unit/base.c tests/unit/cgroup.c tests/unit/checkpoint.c \
	tests/unit/client.c tests/unit/conversation.c tests/unit/dashboard.c tests/unit/fields.c \
	tests/unit/files.c tests/unit/files.h tests/unit/git.c tests/unit/hostcmd.c \
	tests/unit/http.c tests/unit/hunks.c tests/unit/inbox.c tests/unit/keeper.c \
	tests/unit/logview.c tests/unit/model.c tests/unit/net.c tests/unit/objects.c \
	tests/unit/parts.c tests/unit/policy.c tests/unit/policy.h tests/unit/properties.c \
	tests/unit/rig.c tests/unit/rig.h tests/unit/sandbox.c tests/unit/screen.c \
	tests/unit/secrets.c tests/unit/store.c tests/unit/term.c tests/unit/timeline.c \
	tests/unit/tui.c tests/unit/unit.c tests/unit/unit.h tests/unit/wire.c \
	tests/unit/workspace.c

tests_bench_bench_LDADD = libpaddock.a $(DEPS_LIBS) $(GATEWAY_LIBS)
tests_bench_bench_SOURCES = \
	tests/bench/asking.c tests/bench/bench.h tests/bench/checkpoints.c tests/bench/crowd.c \
	tests/bench/dashboard.c tests/bench/execs.c tests/bench/hook.c tests/bench/launch.c \
	tests/bench/logs.c tests/bench/machines.c tests/bench/main.c tests/bench/many.c tests/bench/output.c \
	tests/bench/race.c tests/bench/relay.c tests/bench/repository.c tests/bench/review.c \
	tests/bench/rules.c tests/bench/scope.c tests/bench/secrets.c tests/bench/service.c \
	tests/bench/session.c tests/bench/session.h tests/bench/systems.c tests/bench/web.c \
	tests/bench/suite.c tests/bench/worktree.c

run_tests = $(PYTHON) -B $(srcdir)/tests/run.py
in_harness = PADDOCK_TEST_BIN=$(abs_builddir) PYTHONPATH=$(abs_srcdir)/tests/e2e:$(abs_srcdir)/tests/agents
npm_install = npm install --no-save --no-package-lock --no-audit --no-fund --ignore-scripts \
	--loglevel=error

# TESTS_MATCHING=word picks the end-to-end tests whose names hold that word.
check-local: paddock$(EXEEXT) paddock-gateway$(EXEEXT) tests/unit/unit$(EXEEXT) tools/node_modules/.bin/pnpm
	@$(run_tests) --unit tests/unit/unit --paddock paddock $(TEST_FLAGS) $(TESTS_MATCHING)

# These need no sandbox, and so also pass inside one.
check-unit: tests/unit/unit$(EXEEXT)
	@$(run_tests) --unit tests/unit/unit

# Line coverage by module. TESTS_MATCHING picks the end-to-end tests, as above. It needs gcc.
coverage:
	@$(PYTHON) -B $(srcdir)/tests/coverage/run.py coverage $(TESTS_MATCHING)

check-vm: paddock$(EXEEXT)
	@$(srcdir)/tests/vm/run paddock vm $(TESTS_MATCHING)

# TESTS_MATCHING names targets here. It needs clang.
FUZZ_SECONDS = 2
check-fuzz:
	@$(srcdir)/tests/fuzz/run fuzz $(FUZZ_SECONDS) $(TESTS_MATCHING)

# The real clients, against a scripted model: at the versions that their profiles name as tested, or
# with LATEST=1 the newest. Some need Node 22, which micromamba gets from conda-forge.
LATEST =
agents = agents$(LATEST:1=-latest)
MCP_CLIENTS = @modelcontextprotocol/sdk@1.32.3 @modelcontextprotocol/client@2.6.0
check-agents: paddock$(EXEEXT) paddock-gateway$(EXEEXT) $(agents)/installed
	@PADDOCK_TEST_AGENTS=$(abs_builddir)/$(agents)/node_modules \
		$(run_tests) --suite agents --paddock paddock $(TESTS_MATCHING)

# System packages, images and the browser. They need a Debian host with chromium, skopeo, umoci,
# podman, docker-registry and busybox.
BROWSER_CLIENTS = @playwright/mcp@0.0.88 puppeteer-core@24.43.1
check-systems: paddock$(EXEEXT) paddock-gateway$(EXEEXT) $(agents)/installed
	@PADDOCK_TEST_AGENTS=$(abs_builddir)/$(agents)/node_modules \
		$(run_tests) --suite systems --paddock paddock $(TEST_FLAGS) $(TESTS_MATCHING)

# It needs root, openssh-server, podman, umoci, slurmd, slurmctld, munge and socat.
check-engines: paddock$(EXEEXT) paddock-gateway$(EXEEXT)
	@$(run_tests) --suite engines --paddock paddock $(TESTS_MATCHING)

# A build in an image of another release of Debian. It needs root, debootstrap, skopeo and umoci.
check-release: paddock$(EXEEXT) paddock-gateway$(EXEEXT) release/usr/bin/gcc
	@PADDOCK_TEST_RELEASE=$(abs_builddir)/release $(run_tests) --suite release --paddock paddock

release/usr/bin/gcc:
	$(AM_V_GEN)unshare --mount --pid --fork /usr/sbin/debootstrap --variant=minbase --include=gcc,libc6-dev,make trixie release \
		"$$(apt-get indextargets --format '$$(REPO_URI)' 'Label: Debian' 'Identifier: Packages' | sed -n 1p)" > /dev/null

pinned_agents = $$(sed -n 's/^  "package": "\([^" ]*\).*/\1@/p; s/^  "tested": "\(.*\)",/\1 /p' \
	$(srcdir)/src/profiles/*.json | tr -d '\n') $(MCP_CLIENTS) $(BROWSER_CLIENTS)

agents/installed: node/bin/node
	$(AM_V_GEN)$(npm_install) --prefix agents $(pinned_agents) > /dev/null && touch $@

agents-latest/installed: node/bin/node
	$(AM_V_GEN)$(npm_install) --prefix agents-latest \
		$$(echo $(pinned_agents) | sed 's/@[0-9][^ ]*/@latest/g') > /dev/null

node/bin/node:
	$(AM_V_GEN)micromamba create -q -y -p $(abs_builddir)/node -c conda-forge nodejs=22 > /dev/null

# These need git 2.47. Where the system's is older, micromamba gets one from conda-forge.
check-reftable: paddock$(EXEEXT) git/bin/git
	@PADDOCK_TEST_GIT=$(abs_builddir)/git/bin $(run_tests) --suite reftable --paddock paddock $(TESTS_MATCHING)

git/bin/git:
	$(AM_V_GEN)if git version | awk -F '[ .]' '{ exit $$3 * 100 + $$4 < 247 }'; \
	then mkdir -p git/bin && ln -s "$$(command -v git)" $@; \
	else micromamba create -q -y -p $(abs_builddir)/git -c conda-forge 'git>=2.47' > /dev/null; fi

# Cargo, Go and Java from conda-forge, which come to over a gigabyte.
check-toolchains: paddock$(EXEEXT) paddock-gateway$(EXEEXT) toolchains/bin/cargo
	@PADDOCK_TEST_TOOLCHAINS=$(abs_builddir)/toolchains/bin \
		$(run_tests) --suite toolchains --paddock paddock $(TESTS_MATCHING)

toolchains/bin/cargo:
	$(AM_V_GEN)micromamba create -q -y -p $(abs_builddir)/toolchains -c conda-forge rust go-nocgo openjdk > /dev/null

# The tests of daily work use the real pnpm.
PNPM_VERSION = 10.18.0
tools/node_modules/.bin/pnpm:
	$(AM_V_GEN)$(npm_install) --prefix tools pnpm@$(PNPM_VERSION) > /dev/null

clean-local:
	rm -rf agents coverage deb distros fuzz git release toolchains tools vm paddock_*.deb

distclean-local:
	rm -rf lazy

# BENCH="launch relay" picks some.
bench: paddock$(EXEEXT) paddock-gateway$(EXEEXT) tests/bench/bench$(EXEEXT) dist
	@tests/bench/bench $(abs_builddir)/paddock $(abs_builddir)/$(distdir).tar.gz $(BENCH)
	@[ -n "$(BENCH)" ] || $(MAKE) -s bench-agents

# The real clients, as for check-agents.
AGENTS = claude codex gemini pi
bench-agents: paddock$(EXEEXT) paddock-gateway$(EXEEXT) $(agents)/installed
	@printf '\n%-34s rounds   paddock      bare   ratio\n' 'a task of 50 tool calls'
	@for agent in $(AGENTS); do PADDOCK_TEST_AGENTS=$(abs_builddir)/$(agents)/node_modules $(in_harness) \
		unshare --map-root-user --net --mount $(PYTHON) -B $(abs_srcdir)/tests/bench/agents.py $$agent || exit; done

# The README's, from the demo.
pictures: paddock$(EXEEXT)
	@$(in_harness) $(PYTHON) -B $(abs_srcdir)/tests/pictures.py $(abs_srcdir)/doc/pictures

bench-vm: paddock$(EXEEXT) tests/bench/bench$(EXEEXT)
	@VM_BENCH=$(abs_builddir)/tests/bench/bench $(srcdir)/tests/vm/run paddock vm

deb: all
	@rm -rf deb && $(MAKE) -s install DESTDIR="$(abs_builddir)/deb/root" prefix=/usr \
		zshdir=/usr/share/zsh/vendor-completions > /dev/null
	@$(CC) $(LDFLAGS) -shared -o deb/needs.so -Wl,--no-as-needed $(LAZY_LIBS)
	@$(srcdir)/src/packaging/deb deb $(VERSION)

check-deb: deb
	@$(srcdir)/tests/package paddock_$(VERSION)_*.deb

# It needs root and debootstrap, and downloads each suite.
SUITES = trixie testing
check-distros: dist
	@npm_config_registry=$$(npm config get registry 2> /dev/null) \
		$(srcdir)/tests/distros/run distros $(distdir).tar.gz $(SUITES)

.PHONY: bench bench-agents bench-vm pictures check-agents check-deb check-distros check-fuzz check-reftable \
	check-engines check-release check-systems check-toolchains check-unit check-vm coverage deb

EXTRA_DIST = bootstrap include src/packaging/deb src/packaging/lazy src/packaging/postinst src/packaging/postrm \
	src/sandbox/apparmor.in tests/agents tests/coverage tests/distros tests/e2e tests/engines tests/fixtures \
	tests/bench/agents.py tests/fuzz tests/package tests/pictures.py tests/reftable tests/release tests/run.py tests/systems tests/toolchains tests/vm \
	$(preloaded) $(themes) $(presets) $(profiles) $(drivers) src/agents/notes.md src/agents/notes-landlock.md src/mcp/tools.json \
	src/cli/demo.sh src/cli/stagemodel.json src/agents/prices.json
