/* Carries a WebSocket, once its request has been allowed and sent. Its messages are not judged. */
#pragma once

#include <curl/curl.h>
#include <gnutls/gnutls.h>

/*
 * Returns when either side has hung up. If the server does not agree to one, the run gets the head
 * of its answer, and nothing more passes. `session` is NULL if the run speaks no TLS.
 */
void websocket_carry(int run, gnutls_session_t session, CURL *server);
