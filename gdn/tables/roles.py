"""The plain names of a long table's columns, and of a message's fields, by their role."""

import re

TAG = re.compile(
    r"(tag|sensor|entity|metric|var|signal|point|channel|variable|parameter|item|series|field|key|topic"
    r"|datapoint|statistic|messstelle|messpunkt|capteur)(name|id|path|key)?|name"
)
ASSET = re.compile(
    r"(host|device|asset|machine|instance|server|node|equipment|measurement|station|site)(name|id)?"
)
VALUE = re.compile(
    r"(float|num|numeric|raw|sensor|tag|var)?(value|val|reading)|(mess)?wert|val(eur|or|ore)"
)
WEAK_VALUE = re.compile(r"state|v|measurement|avg|average|mean|data")
QUALITY = re.compile(
    r"(opc|data)?(quality|qualität)(code|flag)?|q|(opc|ua)?status(code)?|valid(ity)?|good|isgood"
)
UNIT = re.compile(
    r"(eng|engineering|value)?units?(name|symbol)?|uom|units?ofmeasure(ment)?|(maß)?einheit"
    r"|unit[éà]|unidade?|eenheid"
)
FLAG = re.compile(r"valid(ity)?|good|isgood")
