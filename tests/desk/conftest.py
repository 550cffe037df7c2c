from support.desk_fixtures import *  # noqa: F403 - shared with tests/server/desk
