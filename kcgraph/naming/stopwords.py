"""Words that carry grammar, or the form of a question, and so say nothing of its subject."""

# ruff: noqa: RUF001

_ENGLISH = """
a about above according across after again against all almost along already also although always am among an
and another any anyone anything are aren around as at be because been before behind being below beside best
better between both but by can cannot could couldn did didn do does doesn doing don done down during each eg
either else enough etc even ever every few for from further get gets give given gives go goes going got had
has hasn have haven having he her here hers herself him himself his how however i ie if in instead into is
isn it its itself just least less let like likely ll made make makes many may me might more most mr mrs ms
much must my myself need needs neither never no none nor not now of off often on once one ones only onto or
other others our ours out over own per please quite rather re really said same say says see several shall she
should shouldn since so some someone something sometimes still such take than that the their theirs them
themselves then there therefore these they this those though three through throughout thus to too toward
towards two under unless until up upon us use used uses using ve versus very via vs want was wasn way we well
were weren what whatever when where whereas whether which while who whom whose why will with within without
won would wouldn yet you your yours yourself
"""

_OTHER_LANGUAGES = (
    # Dutch
    """aan als bij dan dat de deze die dit door een en er heeft het hoe hoeveel in is je kan met naar niet of
    om ook op te tot uit van voor waar wat welke wordt zijn""",
    # French
    """au aux avec ce ces cet cette combien comment dans de des du elle en entre est et il ils la le les leur
    mais ne nous on ou où par pas plus pour qu que quel quelle quelles quels qui sa se ses si son sont
    suivant suivante sur tu un une votre vous""",
    # German
    """aber als am an auch auf aus bei das dass dem den der des die diese dieser durch ein eine einem einen
    einer eines er es folgende folgenden für hat im in ist kann man mit nach nicht oder sich sie sind über um
    und vom von was welche welcher welches wenn werden wie wird zu zum zur""",
    # Italian
    """al alla che come con da dal dei del dell della delle di gli ha il in la le lo ma nel nella non per più
    qual quale quali quanto questa questo se seguente seguenti si sono su tra un una uno""",
    # Portuguese
    """ao as com como da das de do dos em entre essa esse esta este mais na nas no nos não os ou para pela
    pelo por quais qual quanto que se seguinte seu sua são tem um uma""",
    # Russian
    """без бы был была было во вы где да для до его ее если есть же за из или их как какая какие какое какой
    когда ли между мы на не нет но он она они от по под при сколько со так то чем чему что это этот""",
    # Spanish
    """al como con cuál cuáles cuánto cuántos cómo de del el en entre es esta este hay la las lo los más no
    para pero por que qué se si siguiente siguientes sobre son su sus tiene un una""",
)

_QUESTION_FORM = """
answer answers based choice choices choose click contains correct correctly describe describes determine enter
false feedback find following hint hints incorrect indicate kind option options question questions refers
select show shown shows sorry statement statements suppose true try wrong yes
"""

ALWAYS = frozenset((_ENGLISH + _QUESTION_FORM).split())
BY_LANGUAGE = tuple(frozenset(words.split()) for words in (_ENGLISH, *_OTHER_LANGUAGES))
"""A list applies only to text in its language: "die" and "son" are subjects in English."""

PARTICLES = "下列|以下|什么|多少|哪个|哪些|[的是吗呢请]"
"""Chinese function words that are seldom part of a longer word."""
