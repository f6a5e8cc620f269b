"""One model's requests as a JSON Schema, from which the inspector draws its form."""

from collections.abc import Iterable, Mapping
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from heedful.explain.messages import Request

Schema = dict[str, Any]


class WithoutMadeUpTitles(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def request_schema(request_type: type[Request], fields: Mapping[str, Schema | None]) -> Schema:
    """`fields` replace or remove the properties of those names, at any depth. `x-option` marks every task's own."""
    schema = request_type.model_json_schema(schema_generator=WithoutMadeUpTitles)
    for name in Request.model_fields:
        schema["properties"][name]["x-option"] = True
    for properties in (owner.get("properties", {}) for owner in (schema, *schema.get("$defs", {}).values())):
        for name in fields.keys() & properties.keys():
            if (own := fields[name]) is None:
                del properties[name]
            else:
                properties[name] = {"description": properties[name].get("description", "")} | own
    return schema


def object_of(properties: Mapping[str, Schema]) -> Schema | None:
    return {"type": "object", "properties": dict(properties)} if properties else None


def value_among(choices: Iterable[str] | None) -> Schema:
    """A number if there are no choices."""
    return {"type": "number"} if choices is None else {"type": "string", "enum": list(choices)}
