"""Two host functions, on made-up data: arguments come as a JSON array, and the result goes as JSON."""

import json
import sys
from typing import Callable

CHARGES = {
    "cus_42": [
        {"id": "ch_1001", "amount": 49, "date": "2026-10-03", "plan": "Pro"},
        {"id": "ch_1002", "amount": 49, "date": "2026-11-03", "plan": "Pro"},
        {"id": "ch_1003", "amount": 49, "date": "2026-11-03", "plan": "Pro"},
        {"id": "ch_1004", "amount": 5, "date": "2026-11-03", "plan": "Storage"},
    ],
}

ARTICLES = [
    {"title": "Changing plans", "text": "A new plan is charged from the next month.", "refunds": 0},
    {"title": "Duplicate charges", "text": "We refund a duplicate charge in full.", "refunds": 1},
]


def charges(customer: str) -> object:
    if customer not in CHARGES:
        sys.exit(f"there is no customer {customer}")
    return CHARGES[customer]


def search(words: str) -> object:
    return [article for article in ARTICLES
            if all(word in str(article["text"]).lower() for word in words.lower().split())]


FUNCTIONS: dict[str, Callable[[str], object]] = {"charges": charges, "search": search}

json.dump(FUNCTIONS[sys.argv[1]](*json.load(sys.stdin)), sys.stdout)
