// What is the same in every folder of evidence.

/** Without it, Excel reads a CSV file in the machine's legacy encoding. */
export const BOM = '\uFEFF';

export const INDEX_README = `# Evidence for several periods of a report

Each period has a folder, which is whole by itself and has its own README.md. \`evidence.json\` lists them. To check them
all, with Python 3 and nothing else:

    python3 check.py

It ends with status 0 if everything agrees, and otherwise names each fault and ends with status 1.
`;

export const INDEX_CHECK_SCRIPT = String.raw`"""Runs the check of each period in this folder."""
import json
import subprocess
import sys
from pathlib import Path

folder = Path(__file__).parent
index = json.loads((folder / "evidence.json").read_bytes())
faults = []
heads = set()
for listed in index["periods"]:
    name = listed["folder"]
    print(f"== {ascii(name)}", flush=True)
    if not (folder / name / "evidence.json").is_file():
        faults.append(f"{ascii(name)} is missing")
        continue
    evidence = json.loads((folder / name / "evidence.json").read_bytes())
    heads.add(evidence["approvalsHead"])
    if (evidence["report"], evidence["period"], len(evidence["versions"])) != (index["report"], listed["period"], listed["versions"]):
        faults.append(f"{ascii(name)} does not hold what evidence.json lists")
    if subprocess.run([sys.executable, "-I", str(folder / name / "check.py")]).returncode != 0:
        faults.append(f"{ascii(name)} fails its check")
if len(heads) > 1:
    faults.append("the periods' chains of approvals end in different events")

print("== all periods")
print("\n".join(f"FAULT: {fault}" for fault in faults) or "OK")
sys.exit(1 if faults else 0)
`;

export const README = `# Evidence for one period of a report

This folder holds every recorded version of one period of a report, the logic that made each, and who approved which.
\`evidence.json\` names the report and the period. To check the folder, with Python 3 and nothing else:

    python3 check.py

It ends with status 0 if everything agrees, and otherwise names each fault and ends with status 1.

| File | Holds |
|---|---|
| \`evidence.json\` | each version's time (UTC), label, cause, digest, columns and inputs |
| \`version-N/rows.jsonl\` | the exact rows, one a line. Values are text as PostgreSQL spells it; \`null\` is no value, and differs from \`""\` |
| \`version-N/rows.csv\` | the same for a spreadsheet. A cell that would run as a formula has an apostrophe before it |
| \`version-N/logic/\` | the SQL and the seed data that made the rows, upstream first. A version imported from another table has none |
| \`version-N/bridge.csv\` | how each figure's total got here from the version before, unless that has the same rows |
| \`version-N/bridge.json\` | the same lines, \`notes\` on how complete they are, and the \`explanation\` of each changed value |
| \`approvals.csv\` | this period's signatures, approvals, rejections, revocations and erasures |
| \`approvals.jsonl\` | the same events as they are stored, one a line |

In an event, \`verified\` says whether AWS or an OIDC issuer vouched for the author. A name that is not verified was
typed in, so one person could have signed under several. The check lists such names. \`at\` is the time that was stated,
and \`recordedAt\` the database's own.

The last \`approve\` holds, unless a \`revoke\` follows it. Where several people must sign, each earlier signature is a
\`sign\`, and the last one is the \`approve\`: it has the \`quorum\` of that time, and its \`signers\` with their events.
A \`reject\` ends a version's signatures, and a \`withdraw\` its author's.

## A bridge

For each figure, the amounts lead from the total of one version to that of the next:

| \`part\` | \`amount\` |
|---|---|
| \`version N\` | the figure's sum over that version's rows |
| \`data\` | the effect of a \`change\` in one \`row\` of an \`input\` on one \`line\` of the report, under the earlier logic |
| \`logic\` | the rest, which is due to the differences between the two \`logic/\` folders |
| \`not split\` | the whole change, where the versions cannot be replayed. \`change\` says why |

A figure whose total is NaN or infinite has no bridge.

## A version's digest

1. In each row, leave out the nulls and the columns in the version's \`ignore\`.
2. Sort the other columns by the UTF-8 bytes of their names. Join name, a zero byte, value and a zero byte for each,
   in UTF-8, and take the SHA-256.
3. Sort the rows' 32-byte hashes, duplicates included, join them, and take the SHA-256 in hex.

## The chain of approvals

An event's hash is the SHA-256 of its line, without the line end. Each event names the hash of the one before it in
\`previous\`, and the digest of the version that it is about. \`approvalsHead\` in \`evidence.json\` is the last one's hash.
One chain links all the report's periods. Of the others' events, \`otherEvents\` has only the numbers and the hashes.

An event's \`periodTrail\` is the SHA-256 of the hashes of all earlier events of its period, joined in hex. So its own
hash covers them too. Events that annals 0.1.0 recorded have none.

An event whose \`action\` is \`erase\` decides nothing. It says that a person was erased from a version's rows, and that
the version's digest went from \`previousDigest\` to \`digest\`. An earlier approval then holds for the new rows. The
check cannot show what the erasure changed, since the old rows are gone.

## What the check shows

It shows that the rows are the ones that were approved, that each approval had its quorum of signatures, and that each
event is in its place in the chain. Someone who rewrote the whole folder could make it agree with itself, or pass an
event off as another period's. So compare the period's events with the system's approvals table or archive. If the last
one has a \`periodTrail\`, it is enough that the record's last event for this period has the hash that the script prints.
Otherwise compare each.

It also shows that each bridge starts and ends at the totals of the rows, and adds up. No digest covers the parts of a
bridge, the files in \`logic/\`, the versions' times and labels, or the ignored columns.
`;

export const CHECK_SCRIPT = String.raw`"""Checks the digests, the bridges and the approvals in this folder. README.md describes the method."""
import csv
import decimal
import json
import sys
from hashlib import sha256
from itertools import zip_longest
from pathlib import Path

folder = Path(__file__).parent
evidence = json.loads((folder / "evidence.json").read_bytes())
faults = []
csv.field_size_limit(2**31 - 1)
decimal.getcontext().prec = decimal.MAX_PREC


def lines(name):
    with open(folder / name, "rb") as file:
        for line in file:
            yield line.rstrip(b"\r\n")


def row_hash(row, ignore):
    pairs = sorted((name.encode(), text.encode()) for name, text in row.items() if text is not None and name not in ignore)
    return sha256(b"".join(name + b"\0" + text + b"\0" for name, text in pairs)).digest()


def check_csv(name, records):
    def spelt(value):
        return value if isinstance(value, str) else "" if value is None else json.dumps(value)

    with open(folder / name, encoding="utf-8-sig", newline="") as file:
        rows = csv.reader(file)
        header = next(rows)
        for number, (cells, record) in enumerate(zip_longest(rows, records), 1):
            if cells is None or record is None:
                return faults.append(f"{name} has rows added or missing")
            for column, cell in zip_longest(header, cells, fillvalue=""):
                value = spelt(record.get(column, record.get(column[1:])))
                if cell not in (value, "'" + value):
                    return faults.append(f"{name} differs from the exact record in row {number}")


def amount_of(text):
    text = {None: "0", "false": "0", "true": "1"}.get(text, text)
    return decimal.Decimal(text.replace("$", "").replace(",", ""))


def total(number, figure):
    return sum(amount_of(json.loads(line).get(figure)) for line in lines(f"version-{number}/rows.jsonl"))


def check_bridge(start, end):
    name = f"version-{end}/bridge"
    bridge = json.loads((folder / f"{name}.json").read_bytes())["lines"]
    check_csv(f"{name}.csv", bridge)
    for figure in dict.fromkeys(line["figure"] for line in bridge):
        amounts = [amount_of(line["amount"]) for line in bridge if line["figure"] == figure]
        if (amounts[0], amounts[-1]) != (total(start, figure), total(end, figure)):
            faults.append(f"{name}.json does not have the totals of the rows for {figure}")
        if sum(amounts[:-1]) != amounts[-1]:
            faults.append(f"{name}.json does not add up for {figure}")


digests = {}
for version in evidence["versions"]:
    number = version["version"]
    name = f"version-{number}/rows.jsonl"
    hashes = sorted(row_hash(json.loads(line), version["ignore"]) for line in lines(name))
    digests[number] = sha256(b"".join(hashes)).hexdigest()
    print(f"version {number}: {len(hashes)} rows, digest {digests[number]}")
    if (digests[number], len(hashes)) != (version["digest"], version["rows"]):
        faults.append(f"{name} does not have the recorded digest")
    check_csv(f"version-{number}/rows.csv", map(json.loads, lines(name)))
    if version["bridgeFrom"] is not None:
        check_bridge(version["bridgeFrom"], number)

chain = [(other["sequence"], other["previous"], other["hash"]) for other in evidence["otherEvents"]]
trail = []
hashes = ""
for line in lines("approvals.jsonl"):
    event = json.loads(line)
    sequence, own_hash = event["sequence"], sha256(line).hexdigest()
    print(f"event {sequence}: {event['action']} version {event['version']}, hash {own_hash}")
    if (event["report"], event["period"]) != (evidence["report"], evidence["period"]):
        faults.append(f"event {sequence} is about another report or period")
    if trail and sequence <= trail[-1]["sequence"]:
        faults.append(f"event {sequence} is out of order")
    if event.get("periodTrail") not in (None, sha256(hashes.encode()).hexdigest()):
        faults.append(f"an event of this period before event {sequence} was changed or left out")
    chain.append((sequence, event["previous"], own_hash))
    trail.append(event)
    hashes += own_hash

accepted = set(digests.items())
for event in reversed(trail):
    if (event["version"], event["digest"]) not in accepted:
        faults.append(f"event {event['sequence']} is about other rows than those of version {event['version']}")
    elif event["action"] == "erase":
        accepted.add((event["version"], event["previousDigest"]))

standing = {}
for event in trail:
    signatures = standing.setdefault(event["version"], set())
    if event["action"] in ("sign", "approve"):
        signatures.add(event["sequence"])
    if event["action"] == "approve" and "signers" in event:
        signers = {signer["sequence"]: signer["name"] for signer in event["signers"] if signer["sequence"] in signatures}
        print(f"event {event['sequence']}: quorum {event['quorum']}, signed by {ascii(list(signers.values()))}")
        if len({name.lower() for name in signers.values()}) < event["quorum"]:
            faults.append(f"event {event['sequence']} approves with fewer signatures than its quorum")
    if event["action"] == "withdraw":
        signatures &= {signer["sequence"] for signer in event["signers"]}
    elif event["action"] in ("approve", "reject", "revoke"):
        signatures.clear()

head = None
for place, (sequence, previous, own_hash) in enumerate(sorted(chain, key=lambda link: link[0]), 1):
    if (sequence, previous) != (place, head):
        faults.append(f"event {sequence} does not follow the one before it")
    head = own_hash
if head != evidence["approvalsHead"]:
    faults.append("approvals.jsonl does not end with the recorded event")
check_csv("approvals.csv", trail)

decisions = [event for event in trail if event["action"] in ("approve", "revoke")]
approved = [event["version"] for event in decisions[-1:] if event["action"] == "approve"]
if approved != [version["version"] for version in evidence["versions"] if version["approved"]]:
    faults.append("evidence.json marks another version as approved than the events do")

for event in trail:
    if event["action"] != "erase" and not event["verified"]:
        print(f"NOT VERIFIED: {ascii(event['by'])} in event {event['sequence']} ({event['action']} version {event['version']}) was typed in, without a login")
print(f"approved version: {approved[0] if approved else 'none'}")
print(f"hash of the last event: {head or 'none'}")
print("\n".join(f"FAULT: {fault}" for fault in faults) or "OK")
sys.exit(1 if faults else 0)
`;
