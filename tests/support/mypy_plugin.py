"""Has mypy check the names and types that `Data.replace` is given, as it does a constructor's."""

from mypy.expandtype import expand_type_by_instance
from mypy.maptype import map_instance_to_supertype
from mypy.nodes import ARG_NAMED_OPT, Var
from mypy.plugin import Plugin
from mypy.types import Instance, TypeVarType, get_proper_type

DATA = "evomesh.data.Data"


def fields_as_arguments(call):
    value = get_proper_type(call.type)
    value = value.upper_bound if isinstance(value, TypeVarType) else value
    if not (isinstance(value, Instance) and value.type.has_base(DATA)):
        return call.default_signature
    fields = {
        name: expand_type_by_instance(one.node.type, map_instance_to_supertype(value, base))
        for base in reversed(value.type.mro)
        if base.has_base(DATA)
        for name, one in base.names.items()
        if isinstance(one.node, Var) and one.node.type and name != "model_config"
    }
    return call.default_signature.copy_modified(
        arg_names=list(fields),
        arg_types=list(fields.values()),
        arg_kinds=[ARG_NAMED_OPT] * len(fields),
    )


class ReplacePlugin(Plugin):
    def get_method_signature_hook(self, fullname):
        return fields_as_arguments if fullname.endswith(".replace") else None


def plugin(_version):
    return ReplacePlugin
