"""Everyone who can hold a key to the bus or the store."""

GATEWAY = "gateway"
MEMORY = "memory"
TEAMS = "teams"
STRUCTURES = "structures"
AGENTS = "agents"
GRADER = "grader"
CODREAM = "codream"
LIFECYCLE = "lifecycle"
META_SAG = "meta_sag"
TOOLS = "tools"

# The table of services: `evomesh up` runs these, and a test holds docker-compose.yml to it.
SERVICES = (GATEWAY, MEMORY, TEAMS, STRUCTURES, AGENTS, GRADER, CODREAM, LIFECYCLE, META_SAG, TOOLS)
SERVING = tuple(s for s in SERVICES if s not in (CODREAM, LIFECYCLE, TOOLS))  # all tasks need them
DISPATCHERS = (STRUCTURES, CODREAM, LIFECYCLE, META_SAG)  # they give agents work
MODEL_USERS = (AGENTS, GRADER, META_SAG)

DASHBOARD = "dashboard"  # a client of the HTTP API, with no key to the bus or the store
CLIENT = "client"
OBSERVER = "observer"
GUESTS = (CLIENT, OBSERVER)
AGENT = "agent"  # stands for each agent, under its own id
TENANT = "tenant"  # stands for each bus key that was made for a tenant
SYSTEM = "system"  # the broker's system account, which meta_sag uses to reload the rules
WARDEN = "warden"  # the sidecar that runs one node of a NATS cluster, and keeps its rules current
